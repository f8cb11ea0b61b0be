#include "record/output/direct.h"

#define EVENTS_INTERVAL (10 * NS_PER_S)

struct direct {
	struct destination destination;
	const struct preamble *preamble;
	ZSTD_CCtx *zstd;
	struct stream stream;
	struct buffer body;
	struct event_totals *totals; /* As last written; NULL before that. */
	uint64_t events_time;
	uint64_t sample_count;
};

static struct direct *direct_of(struct destination *destination)
{
	return CONTAINER_OF(destination, struct direct, destination);
}

static void write_totals(struct direct *direct, const struct round *round)
{
	const size_t size = round->totals.count * sizeof(*direct->totals);
	if (direct->totals && memcmp(direct->totals, round->totals.items, size) == 0)
		return;
	direct->totals = memcpy(must_realloc(direct->totals, size, 1), round->totals.items, size);
	stream_put_totals(&direct->stream, direct->totals, round->totals.count);
}

/* So that a converter that runs for days can forget them too. */
static void write_forgotten(struct direct *direct, const struct round *round)
{
	direct->body.size = 0;
	for (size_t i = 0; i < round->forgotten.count; i++) {
		forgotten_fact_put(
			&direct->body,
			&(struct forgotten_fact){ round->times.now, round->forgotten.items[i] });
		if (i + 1 < round->forgotten.count && !body_is_full(direct->body.size))
			continue;
		stream_put(&direct->stream, BLOCK_FORGOTTEN, 0, &direct->body);
		direct->body.size = 0;
	}
}

static void add_round(struct destination *self, struct round *round)
{
	struct direct *direct = direct_of(self);
	struct stream *stream = &direct->stream;
	if (round->times.now > direct->events_time + EVENTS_INTERVAL) {
		stream_put_events(stream, direct->preamble->events);
		direct->events_time = round->times.now;
	}
	stream_put(stream, BLOCK_IDENTITIES, 0, &round->identities);
	VECTOR_FOR_EACH (copy, &round->files) {
		while (!stream->failure && file_copy_next(copy, &direct->body))
			stream_put(stream, BLOCK_FILE, 0, &direct->body);
	}
	stream_put(stream, BLOCK_SIDEBAND, 0, &round->sideband);
	stream_put_packed(stream, &round->packed_samples);
	write_forgotten(direct, round);
	write_totals(direct, round);
	stream_put_round(stream, &round->times);
	stream_flush(stream);
	direct->sample_count += round->sample_count;
	atomic_store(&self->has_failed, stream->failure != NULL);
}

static void add_symbols(struct destination *self, const struct buffer *body)
{
	stream_put(&direct_of(self)->stream, BLOCK_KERNEL_SYMBOLS, 0, body);
}

static struct error *finish(struct destination *self, const struct end_fact *end,
			    struct summary *summary)
{
	struct direct *direct = direct_of(self);
	struct error *err = stream_end(&direct->stream, end);
	*summary = (struct summary){ .samples = direct->sample_count, .size = direct->stream.size };
	summary_add_totals(summary, direct->totals, direct->preamble->events);
	return err;
}

static void destroy(struct destination *self)
{
	struct direct *direct = direct_of(self);
	stream_deinit(&direct->stream);
	buffer_deinit(&direct->body);
	ZSTD_freeCCtx(direct->zstd);
	free(direct->totals);
	free(direct);
}

struct destination *direct_create(int fd, const char *name, const struct preamble *preamble)
{
	struct direct *direct = must_calloc(1, sizeof(*direct));
	*direct = (struct direct){ .destination = { .add_round = add_round,
						    .add_symbols = add_symbols,
						    .finish = finish,
						    .destroy = destroy },
				   .preamble = preamble,
				   .zstd = stream_new_compressor(),
				   .events_time = monotonic_ns() };
	stream_open(&direct->stream,
		    (struct stream_target){ fd, name, direct->zstd, &direct->destination.size },
		    preamble, preamble->host.start_time);
	return &direct->destination;
}
