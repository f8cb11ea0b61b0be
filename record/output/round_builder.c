#include "record/output/round_builder.h"

#include <fcntl.h>

#include "record/output/stream.h"

void round_builder_init(struct round_builder *rounds, struct writer *writer,
			const struct event_table *events)
{
	*rounds = (struct round_builder){ .writer = writer,
					  .events = events,
					  .round = writer_exchange(writer, NULL),
					  .complete_before = monotonic_ns() };
}

void round_builder_deinit(struct round_builder *rounds)
{
	round_destroy(rounds->round);
	stack_delta_deinit(&rounds->delta);
}

static void hand_over(struct round_builder *rounds)
{
	struct round *round = rounds->round;
	round->has_short_samples = !round->sample_flags;
	VECTOR_FOR_EACH (event, &rounds->events->list) {
		VECTOR_PUSH(&round->totals, (*event)->totals);
		round->has_short_samples &= !(*event)->layout.has_tail;
	}
	round->times = (struct round_fact){ rounds->complete_before, monotonic_ns() };
	rounds->sample_count += round->sample_count;
	rounds->round = writer_exchange(rounds->writer, round);
}

void round_builder_flush(struct round_builder *rounds)
{
	rounds->round->sample_flags = stack_delta_take(&rounds->delta, &rounds->round->samples);
	hand_over(rounds);
}

void round_builder_put_block(struct round_builder *rounds, struct sample_block *block)
{
	/* The round may promise samples that wait here, so they go first. */
	if (rounds->delta.steps.size || rounds->delta.literal.size)
		round_builder_flush(rounds);
	struct round *round = rounds->round;
	const struct buffer empty = round->samples;
	round->samples = block->body;
	block->body = empty;
	round->sample_flags = block->flags;
	round->sample_count += block->sample_count;
	hand_over(rounds);
}

struct buffer *round_builder_sideband(struct round_builder *rounds)
{
	if (body_is_full(rounds->round->sideband.size))
		round_builder_flush(rounds);
	return &rounds->round->sideband;
}

struct stack_delta *round_builder_samples(struct round_builder *rounds)
{
	if (stack_delta_is_full(&rounds->delta))
		round_builder_flush(rounds);
	return &rounds->delta;
}

void round_builder_put_identity(struct round_builder *rounds, const struct identity_fact *identity)
{
	if (body_is_full(rounds->round->identities.size))
		round_builder_flush(rounds);
	struct round *round = rounds->round;
	identity_fact_put(&round->identities, identity);
	/* Within a round there is no order, so it must not say both. */
	VECTOR_FOR_EACH (key, &round->forgotten) {
		if (key_equal(*key, identity->file))
			*key = round->forgotten.items[--round->forgotten.count];
	}
}

bool round_builder_put_file(struct round_builder *rounds, const struct identity_fact *identity,
			    int fd)
{
	const struct file_copy copy = { .identity = *identity,
					.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
	if (copy.fd >= 0)
		VECTOR_PUSH(&rounds->round->files, copy);
	return copy.fd >= 0;
}
