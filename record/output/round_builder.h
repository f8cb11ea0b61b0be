/*
 * round_builder: the round that the sampling thread is filling. It goes to the writer when a block
 * is full or on request; as its facts go out ahead of its samples, a flush is safe at any point.
 */
#ifndef RECORD_OUTPUT_ROUND_BUILDER_H
#define RECORD_OUTPUT_ROUND_BUILDER_H

#include "record/output/stack_delta.h"
#include "record/output/writer.h"

struct round_builder {
	struct writer *writer;
	const struct event_table *events;
	struct round *round;
	struct stack_delta delta;
	uint64_t complete_before; /* What the next round may promise. Its user moves it on. */
	uint64_t sample_count;	  /* In the rounds that are gone. */
};

void round_builder_init(struct round_builder *rounds, struct writer *writer,
			const struct event_table *events);
void round_builder_deinit(struct round_builder *rounds);

/* The trailer of every record. */
static inline const struct sample_layout *round_builder_layout(const struct round_builder *rounds)
{
	return &rounds->events->list.items[0]->layout;
}

void round_builder_flush(struct round_builder *rounds);

/* The body of a BLOCK_SAMPLES that was made elsewhere. */
struct sample_block {
	struct buffer body;
	uint16_t flags;
	uint64_t sample_count;
};

/* Sends it in a round of its own, and leaves an empty body. */
void round_builder_put_block(struct round_builder *rounds, struct sample_block *block);

/* Each returns room for one record, to be filled before the next call of any of these. */
struct buffer *round_builder_sideband(struct round_builder *rounds);
struct stack_delta *round_builder_samples(struct round_builder *rounds);

void round_builder_put_identity(struct round_builder *rounds, const struct identity_fact *identity);
/* Has the file copied into the stream; false if we have no descriptor left for that. */
bool round_builder_put_file(struct round_builder *rounds, const struct identity_fact *identity,
			    int fd);

#endif
