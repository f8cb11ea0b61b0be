/* kprof: reads kprof's own stream, and all that is still sound in a damaged one. */
#include <inttypes.h>

#include "convert/input/input.h"
#include "convert/input/kprof/facts.h"
#include "convert/input/kprof/scanner.h"
#include "convert/input/perf/reader.h"
#include "convert/input/swap.h"

struct reader {
	struct source *source;
	struct feed *feed;
	struct recording *recording;
	struct stream_header stream;
	struct block_scanner scanner;
	struct block_decoder *decoder;
	uint32_t next_sequence;
	uint32_t sideband_count;
	uint64_t complete_before;
	bool in_gap;	   /* Mapping records were lost, and no round has passed since. */
	bool lacks_blocks; /* The same, of blocks of any kind. */
};

static struct error *too_new(const struct reader *reader, unsigned version)
{
	return error_advise(
		error_new("%s needs a kprof that reads stream version %u; this one reads "
			  "up to version %u",
			  reader->source->name, version, STREAM_VERSION),
		"convert it with a newer kprof-convert");
}

static struct error *read_stream_header(struct reader *reader)
{
	struct span head;
	TRY(source_peek(reader->source, STREAM_HEADER_SIZE, &head));
	if (!stream_header_parse(head, &reader->stream)) {
		if (!stream_has_magic(head))
			return error_new("%s is not a kprof recording", reader->source->name);
		return error_new("%s is %s in its header, and nothing in it can be read",
				 reader->source->name,
				 head.size < STREAM_HEADER_SIZE ? "cut short" : "damaged");
	}
	if (reader->stream.oldest_reader > STREAM_VERSION)
		return too_new(reader, reader->stream.oldest_reader);
	if (reader->stream.damaged && head.size >= STREAM_HEADER_SIZE)
		recording_damaged(reader->recording, "one copy of its header is damaged");
	source_consume(reader->source, MIN(head.size, STREAM_HEADER_SIZE));
	return NULL;
}

static struct error *feed_note(struct reader *reader, enum note_type type, uint64_t time,
			       uint64_t other_time)
{
	CLEANUP(buffer_deinit) struct buffer record = { 0 };
	note_record_put(&record, type,
			&(struct note_record){ .time = MAX(time, 1), .other_time = other_time });
	return feed_built(reader->feed, &record);
}

static struct error *note_lost_switches(struct reader *reader, uint64_t from, uint64_t to)
{
	VECTOR_FOR_EACH (event, &reader->recording->events.list) {
		if ((*event)->is_off_cpu)
			return feed_note(reader, NOTE_SWITCHES_LOST, from, to);
	}
	return NULL;
}

/* What a lost block held is no older than the last round before it. */
static struct error *note_missing(struct reader *reader, const struct block_header *header)
{
	if (header->sequence == reader->next_sequence)
		return NULL;
	if (!reader->recording->damage_count)
		recording_damaged(reader->recording, "blocks are missing after block %" PRIu32,
				  reader->next_sequence);
	if (!reader->recording->events.list.count)
		return NULL;
	reader->lacks_blocks = true;
	if (header->sideband_count == reader->sideband_count || reader->in_gap)
		return NULL;
	reader->in_gap = true;
	return feed_note(reader, NOTE_GAP_BEGIN, reader->complete_before, 0);
}

static struct error *read_round(struct reader *reader, struct cursor *body)
{
	struct round_fact round;
	if (!round_fact_parse(body, &round))
		return NULL;
	if (reader->in_gap)
		TRY(feed_note(reader, NOTE_GAP_END, round.now, 0));
	if (reader->lacks_blocks)
		TRY(note_lost_switches(reader, reader->complete_before, round.now));
	reader->in_gap = reader->lacks_blocks = false;
	reader->complete_before = round.complete_before;
	return feed_round(reader->feed, round.complete_before);
}

/* perf refuses a file whose tracepoints have no formats, so damage must not leave it so. */
static void replace_lost_formats(struct recording *recording)
{
	VECTOR_FOR_EACH (event, &recording->events.list) {
		if ((*event)->attr.type != PERF_TYPE_TRACEPOINT ||
		    recording->has_feature[FEATURE_TRACING_DATA])
			continue;
		perf_tracing_put_bare(&recording->features[FEATURE_TRACING_DATA],
				      &recording->events);
		recording->has_feature[FEATURE_TRACING_DATA] = true;
	}
}

static struct error *read_records(struct reader *reader, struct chunk *chunk, struct cursor *body)
{
	if (reader->stream.swapped)
		swap_records(&reader->recording->events, chunk->bytes.data, chunk->bytes.size);
	body->swapped = false;
	TRY(feed_records(reader->feed, chunk, body));
	body->overrun = cursor_left(body);
	return NULL;
}

static struct error *read_block(struct reader *reader, const struct block_job *job)
{
	const struct block_header *header = &job->header;
	const bool is_known = block_is_known(header);
	if (!is_known && (header->flags & BLOCK_REQUIRED))
		return too_new(reader, MAX(reader->stream.version, STREAM_VERSION + 1U));
	if (is_known && !job->is_sound) {
		recording_damaged(reader->recording,
				  "the block at byte %" PRIu64
				  " does not decompress and was skipped",
				  job->offset);
		return NULL;
	}
	/* A block that comes again, as from a copy resumed too early, must not count twice. */
	if (header->sequence < reader->next_sequence) {
		recording_damaged(reader->recording,
				  "the block at byte %" PRIu64 " is out of place and was skipped",
				  job->offset);
		return NULL;
	}
	TRY(note_missing(reader, header));
	reader->next_sequence = header->sequence + 1;
	reader->sideband_count = header->sideband_count + (header->type == BLOCK_SIDEBAND);
	if (!is_known)
		return NULL;

	if (header->type == BLOCK_SIDEBAND || header->type == BLOCK_ROUND)
		replace_lost_formats(reader->recording);
	struct cursor body =
		cursor_over(buffer_span(&job->contents->bytes), reader->stream.swapped);
	if (header->type == BLOCK_SIDEBAND || header->type == BLOCK_SAMPLES)
		TRY(read_records(reader, job->contents, &body));
	else if (header->type == BLOCK_ROUND)
		TRY(read_round(reader, &body));
	else
		TRY(kprof_facts_read(reader->recording, header->type, &body));
	if (body.overrun)
		recording_damaged(reader->recording, "the block at byte %" PRIu64 " is malformed",
				  job->offset);
	return NULL;
}

static struct error *read_blocks(struct reader *reader)
{
	for (bool more = true;;) {
		struct block_job job;
		/* What has come must not wait for a quiet pipe. */
		while (more && !block_decoder_is_full(reader->decoder) &&
		       (block_decoder_is_empty(reader->decoder) ||
			source_is_ready(reader->source))) {
			TRY(block_scanner_next(&reader->scanner, &job, &more));
			if (more)
				block_decoder_add(reader->decoder, &job);
		}
		if (!block_decoder_take(reader->decoder, &job))
			return NULL;
		CLEANUP(chunk_releasep) struct chunk *contents = job.contents;
		TRY(read_block(reader, &job));
	}
}

/*
 * A binary that vanished during the run travels after the samples that need it to unwind. In a
 * file it can be fetched first; any damage is left for the main pass to report.
 */
static struct error *fetch_files_ahead(struct reader *reader)
{
	for (uint64_t from = reader->source->offset;;) {
		struct block_job job;
		bool found;
		TRY(block_scanner_look_ahead(&reader->scanner, BLOCK_FILE, from, &job, &found));
		if (!found)
			return NULL;
		from = job.offset + BLOCK_HEADER_SIZE + job.header.stored_size;
		block_decoder_add(reader->decoder, &job);
		block_decoder_take(reader->decoder, &job);
		CLEANUP(chunk_releasep) struct chunk *contents = job.contents;
		struct cursor body =
			cursor_over(buffer_span(&contents->bytes), reader->stream.swapped);
		if (job.is_sound)
			TRY(kprof_facts_read(reader->recording, BLOCK_FILE, &body));
	}
}

/* With no end mark, an open wait is known to last until the last round, however quiet that was. */
static struct error *end_open_waits(struct reader *reader)
{
	const uint64_t last_round = reader->complete_before;
	if (reader->lacks_blocks)
		return note_lost_switches(reader, last_round, UINT64_MAX);
	if (reader->recording->has_end)
		return NULL;
	return note_lost_switches(reader, MAX(last_round, reader->feed->newest_time), UINT64_MAX);
}

static struct error *read_stream(struct source *source, struct feed *feed)
{
	struct reader reader = { .source = source, .feed = feed, .recording = feed->recording };
	reader.recording->identifies_files = true;
	reader.recording->identifies_kernel = true;
	reader.recording->has_notes = true;
	reader.recording->tracks_mappings = true;
	reader.recording->has_monotonic_start = true;
	reader.recording->may_be_running = true;
	TRY(read_stream_header(&reader));
	reader.scanner = (struct block_scanner){ source, &reader.stream, reader.recording, 0 };
	reader.decoder = block_decoder_create(&reader.stream);
	struct error *err = source->is_seekable ? fetch_files_ahead(&reader) : NULL;
	if (!err)
		err = read_blocks(&reader);
	block_decoder_destroy(reader.decoder);
	TRY(err);
	if (!reader.recording->events.list.count)
		return error_new(
			"%s is incomplete or damaged before it names its events, and nothing in it "
			"can be read",
			source->name);
	replace_lost_formats(reader.recording);
	if (!reader.recording->has_end)
		recording_damaged(
			reader.recording,
			"it has no end mark: the recorder was killed or is still running, "
			"or the copy is cut short");
	return end_open_waits(&reader);
}

const struct input_format kprof_format = { "kprof", stream_has_magic, read_stream, false };
