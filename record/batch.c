#include "record/batch.h"

#include <unistd.h>

#include "libutil/os/io.h"

void batch_clear(struct batch *batch)
{
	VECTOR_FOR_EACH (file, &batch->files)
		close(file->fd);
	batch->identities.size = batch->sideband.size = batch->samples.size = 0;
	batch->files.count = batch->forgotten.count = batch->kernel_hits.count = 0;
	batch->totals.count = 0;
	batch->sample_flags = 0;
	batch->sample_count = 0;
	batch->wants_snapshot = false;
	batch->next = NULL;
}

void batch_destroy(struct batch *batch)
{
	batch_clear(batch);
	buffer_deinit(&batch->identities);
	buffer_deinit(&batch->sideband);
	buffer_deinit(&batch->samples);
	buffer_deinit(&batch->packed_samples.body);
	VECTOR_FREE(&batch->files);
	VECTOR_FREE(&batch->forgotten);
	VECTOR_FREE(&batch->kernel_hits);
	VECTOR_FREE(&batch->totals);
	free(batch);
}

size_t batch_weight(const struct batch *batch)
{
	return sizeof(*batch) + batch->identities.size + batch->sideband.size +
	       batch->samples.size + batch->kernel_hits.count * sizeof(uint64_t);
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
