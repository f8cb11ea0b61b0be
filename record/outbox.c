#include "record/outbox.h"

#include <fcntl.h>

#define BACKLOG_SHED_STACKS (16 * MIB)
#define BACKLOG_SHED_SAMPLES (24 * MIB)
#define BACKLOG_STOP (40 * MIB)

void outbox_init(struct outbox *outbox, struct writer *writer, const struct event_table *events)
{
	*outbox = (struct outbox){ .writer = writer,
				   .events = events,
				   .batch = writer_exchange(writer, NULL),
				   .complete_before = monotonic_ns() };
}

void outbox_deinit(struct outbox *outbox)
{
	batch_destroy(outbox->batch);
	packer_deinit(&outbox->packer);
}

void outbox_flush(struct outbox *outbox)
{
	struct batch *batch = outbox->batch;
	batch->sample_flags = packer_take(&outbox->packer, &batch->samples);
	VECTOR_FOR_EACH (event, &outbox->events->list)
		VECTOR_PUSH(&batch->totals, (*event)->totals);
	batch->round = (struct round_fact){ outbox->complete_before, monotonic_ns() };
	outbox->sample_count += batch->sample_count;
	outbox->batch = writer_exchange(outbox->writer, batch);
}

enum pressure outbox_pressure(const struct outbox *outbox)
{
	const size_t backlog = writer_backlog(outbox->writer);
	if (backlog < BACKLOG_SHED_SAMPLES)
		return backlog < BACKLOG_SHED_STACKS ? PRESSURE_NONE : PRESSURE_SHED_STACKS;
	return backlog < BACKLOG_STOP ? PRESSURE_SHED_SAMPLES : PRESSURE_STOP;
}

struct buffer *outbox_sideband(struct outbox *outbox)
{
	if (body_is_full(outbox->batch->sideband.size))
		outbox_flush(outbox);
	return &outbox->batch->sideband;
}

struct packer *outbox_packer(struct outbox *outbox)
{
	if (packer_is_full(&outbox->packer))
		outbox_flush(outbox);
	return &outbox->packer;
}

void outbox_put_identity(struct outbox *outbox, const struct identity_fact *identity)
{
	if (body_is_full(outbox->batch->identities.size))
		outbox_flush(outbox);
	identity_fact_put(&outbox->batch->identities, identity);
}

bool outbox_put_file(struct outbox *outbox, const struct identity_fact *identity, int fd)
{
	const struct file_copy copy = { .identity = *identity,
					.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	if (copy.fd >= 0)
		VECTOR_PUSH(&outbox->batch->files, copy);
	return copy.fd >= 0;
}
