#include "libutil/stage.h"

struct chunk *chunk_create(void)
{
	struct chunk *chunk = must_calloc(1, sizeof(*chunk));
	chunk->references = 1;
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
	buffer_deinit(&chunk->bytes);
	free(chunk);
}
