#include "convert/core/stage.h"

#include <sys/mman.h>

struct chunk *chunk_create(void)
{
	struct chunk *chunk = must_calloc(1, sizeof(*chunk));
	chunk->references = 1;
	return chunk;
}

struct chunk *chunk_map(int fd, uint64_t offset, size_t size)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, (off_t)offset);
	if (data == MAP_FAILED)
		return NULL;
	struct chunk *chunk = chunk_create();
	chunk->is_mapped = true;
	chunk->bytes = (struct buffer){ data, size, size };
	return chunk;
}

struct chunk *chunk_share(struct chunk *chunk)
{
	chunk->references++;
	return chunk;
}

void chunk_release(struct chunk *chunk)
{
	if (!chunk || --chunk->references)
		return;
	if (chunk->is_mapped)
		munmap(chunk->bytes.data, chunk->bytes.size);
	else
		buffer_deinit(&chunk->bytes);
	free(chunk);
}
