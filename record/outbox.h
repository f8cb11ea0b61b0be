/*
 * outbox: the round that the draining thread is filling. It goes to the writer when a block is
 * full or on request; as its facts go out ahead of its samples, a flush is safe at any point.
 */
#ifndef RECORD_OUTBOX_H
#define RECORD_OUTBOX_H

#include "record/packer.h"
#include "record/writer.h"

/* What to give up, as the writer falls further behind. */
enum pressure { PRESSURE_NONE, PRESSURE_SHED_STACKS, PRESSURE_SHED_SAMPLES, PRESSURE_STOP };

struct outbox {
	struct writer *writer;
	const struct event_table *events;
	struct batch *batch;
	struct packer packer;
	uint64_t complete_before; /* What the next round may promise. Its user moves it on. */
	uint64_t sample_count;	  /* In the rounds that are gone. */
};

void outbox_init(struct outbox *outbox, struct writer *writer, const struct event_table *events);
void outbox_deinit(struct outbox *outbox);

void outbox_flush(struct outbox *outbox);
enum pressure outbox_pressure(const struct outbox *outbox);

/* Each returns room for one record, to be filled before the next call of any of these. */
struct buffer *outbox_sideband(struct outbox *outbox);
struct packer *outbox_packer(struct outbox *outbox);

void outbox_put_identity(struct outbox *outbox, const struct identity_fact *identity);
/* Has the file copied into the stream; false if we have no descriptor left for that. */
bool outbox_put_file(struct outbox *outbox, const struct identity_fact *identity, int fd);

#endif
