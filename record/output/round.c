#include "record/output/round.h"

#include <unistd.h>

#include "libutil/os/io.h"

void round_clear(struct round *round)
{
	VECTOR_FOR_EACH (file, &round->files)
		close(file->fd);
	round->identities.size = round->sideband.size = round->samples.size = 0;
	round->files.count = round->forgotten.count = round->kernel_hits.count = 0;
	round->totals.count = 0;
	round->sample_flags = 0;
	round->sample_count = 0;
	round->wants_snapshot = false;
}

void round_destroy(struct round *round)
{
	round_clear(round);
	buffer_deinit(&round->identities);
	buffer_deinit(&round->sideband);
	buffer_deinit(&round->samples);
	buffer_deinit(&round->packed_samples.body);
	VECTOR_FREE(&round->files);
	VECTOR_FREE(&round->forgotten);
	VECTOR_FREE(&round->kernel_hits);
	VECTOR_FREE(&round->totals);
	free(round);
}

size_t round_weight(const struct round *round)
{
	return sizeof(*round) + round->identities.size + round->sideband.size +
	       round->samples.size + round->kernel_hits.count * sizeof(uint64_t);
}

bool file_is_unchanged(int fd, const struct identity_fact *identity)
{
	struct stat status;
	return fstat(fd, &status) == 0 &&
	       has_size_and_time(&status, identity->size, identity->mtime_ns);
}

bool file_copy_next(struct file_copy *copy, struct buffer *body)
{
	const struct identity_fact *identity = &copy->identity;
	const size_t size = (size_t)MIN(identity->size - copy->offset, FILE_FACT_MAX_BYTES);
	body->size = 0;
	file_fact_put(body, &(struct file_fact){ .file = identity->file,
						 .size = identity->size,
						 .offset = copy->offset });
	size_t got = 0;
	if (!size ||
	    !succeeded(io_read_at(copy->fd, "a binary", copy->offset, buffer_reserve(body, size),
				  size, &got)) ||
	    got < size || !file_is_unchanged(copy->fd, identity))
		return false;
	body->size += size;
	copy->offset += size;
	return true;
}
