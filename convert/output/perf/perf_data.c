/*
 * perf_data: writes a perf.data that perf 6.1 reads, record by record; in pipe form if the file
 * cannot seek. Stack copies become plain callchains, and waits become samples.
 */
#include "convert/output/output.h"
#include "convert/output/perf/perf_chain.h"
#include "convert/output/perf/perf_header.h"
#include "libutil/os/io.h"

/* perf holds a round in memory. */
#define ROUND_BYTES MIB
/* As many as fit a record behind their attr. */
#define MAX_PIPE_IDS 8000
#define COPY_FIELDS ((uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
#define PLACE_FIELDS \
	((uint64_t)(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU))

struct perf_data {
	struct sample_sink sink;
	struct outbuf *outbuf;
	struct perf_header header;
	struct perf_chains chains;
	bool can_unwind;
	bool has_waits;
	struct file_section attrs;
	bool attrs_grew; /* They no longer fit ahead of the data, and go at the end. */
	uint64_t data_offset;
	uint64_t round_offset;
	struct table announced; /* In a pipe: the binaries whose build ids were written. */
};

static struct perf_data *writer_of(struct sample_sink *sink)
{
	return CONTAINER_OF(sink, struct perf_data, sink);
}

static bool is_pipe(const struct perf_data *writer)
{
	return writer->outbuf->file->is_stream;
}

static struct perf_event describe_event(const struct perf_data *writer, const struct event *event)
{
	struct perf_event written = { .event = event, .attr = event->attr };
	struct perf_event_attr *attr = &written.attr;
	/* They say nothing of the records, and with them perf 5.10 reads no event's name. */
	attr->inherit_thread = 0;
	if (!(attr->sample_type & PERF_SAMPLE_READ))
		attr->read_format &= ~READ_FORMAT_LOST;
	written.is_unwound = writer->can_unwind && (attr->sample_type & COPY_FIELDS) == COPY_FIELDS;
	if (written.is_unwound || event->is_off_cpu) {
		attr->sample_type = (attr->sample_type & ~COPY_FIELDS) | PERF_SAMPLE_CALLCHAIN;
		attr->sample_regs_user = attr->sample_stack_user = 0;
		attr->sample_max_stack = CONVERTED_CHAINS;
		attr->exclude_callchain_user = 0;
	}
	/* As perf record --off-cpu describes it. */
	if (event->is_off_cpu) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = PERF_COUNT_SW_BPF_OUTPUT;
		attr->sample_type = (attr->sample_type & PLACE_FIELDS) | PERF_SAMPLE_IP |
				    PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
		attr->sample_period = 1;
		attr->freq = attr->context_switch = 0;
	}
	/* The first event stands in for the one that carried the mappings. */
	if (event->index == 0 && writer->header.model->recording->tracks_mappings)
		attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	sample_layout_init(&written.layout, attr);
	return written;
}

/* Events and ids may come at any time. True if any did. */
static bool catch_up(struct perf_data *writer)
{
	const struct event_table *events = &writer->header.model->recording->events;
	bool grew = writer->header.events.count < events->list.count;
	while (writer->header.events.count < events->list.count)
		VECTOR_PUSH(
			&writer->header.events,
			describe_event(writer, events->list.items[writer->header.events.count]));
	VECTOR_FOR_EACH (written, &writer->header.events) {
		const size_t count = written->event->ids.count;
		grew |= written->id_count != count;
		written->id_count = is_pipe(writer) ? MIN(count, MAX_PIPE_IDS) : count;
		writer->has_waits |= written->event->is_off_cpu;
	}
	return grew;
}

static void perf_data_start(struct sample_sink *sink, bool can_unwind)
{
	struct perf_data *writer = writer_of(sink);
	struct buffer *out = &writer->outbuf->bytes;
	writer->can_unwind = can_unwind;
	catch_up(writer);
	if (is_pipe(writer)) {
		perf_header_put_pipe_start(&writer->header, out);
	} else {
		buffer_put_zeros(out, PERF_FILE_HEADER_SIZE);
		writer->attrs = perf_header_put_attrs(&writer->header, PERF_FILE_HEADER_SIZE, out);
	}
	writer->data_offset = writer->round_offset = outbuf_offset(writer->outbuf);
}

static const struct perf_event *written_event(struct perf_data *writer, uint32_t index)
{
	if (index >= writer->header.events.count) {
		if (is_pipe(writer) && !writer->outbuf->failure)
			writer->outbuf->failure =
				error_advise(error_new("the input adds an event after its first "
						       "record, which perf's "
						       "pipe form cannot hold"),
					     "write perf.data to a file");
		writer->attrs_grew |= catch_up(writer);
	}
	return &writer->header.events.items[index];
}

/* Ends the record that starts at `start` of the buffer. */
static void end_record(struct perf_data *writer, const struct perf_event *written, size_t start)
{
	struct buffer *out = &writer->outbuf->bytes;
	/* A pipe's header is gone, so an id that it did not list gives way to one that it did. */
	if (is_pipe(writer) && written->id_count < written->event->ids.count && written->id_count) {
		const bool is_sample = record_header(out->data + start).type == PERF_RECORD_SAMPLE;
		const size_t at = is_sample ? written->layout.head.id : written->layout.trailer.id;
		if (at)
			memcpy(out->data + (is_sample ? start + at : out->size - at),
			       written->event->ids.items, WORD);
	}
	if (out->size < OUTBUF_BLOCK)
		return;
	if (outbuf_offset(writer->outbuf) - writer->round_offset >= ROUND_BYTES) {
		record_finish(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
		writer->round_offset = outbuf_offset(writer->outbuf);
	}
	outbuf_flush(writer->outbuf);
}

static uint64_t first_id(const struct event *event)
{
	return event->ids.count ? event->ids.items[0] : 0;
}

/* perf has no way to forget, so one mapping with no file covers all that a process had. */
static void forget_mappings(struct perf_data *writer, const struct perf_event *written,
			    uint64_t time)
{
	const struct table *processes = &writer->header.model->tasks.processes;
	for (uint32_t i = 0; i < processes->count; i++) {
		const struct process *process = table_pointer_at(processes, i);
		const struct range *lowest = range_map_next(&process->maps, 0);
		if (!lowest)
			continue;
		struct mmap_record blanket = { .cpumode = PERF_RECORD_MISC_USER,
					       .pid = process->pid,
					       .tid = process->pid,
					       .start = lowest->start,
					       .path = UNKNOWN_NAME };
		RANGE_MAP_FOR_EACH (range, &process->maps)
			blanket.length = range->end - blanket.start;
		const size_t start = writer->outbuf->bytes.size;
		mmap_record_put(&writer->outbuf->bytes, &blanket, &written->layout,
				&(struct sample_id){ first_id(written->event), time, process->pid,
						     process->pid, 0 });
		end_record(writer, written, start);
	}
}

/* Pads the body to a whole number of words, ahead of the trailer. */
static void put_padded(struct buffer *out, const struct record *record, size_t trailer_size)
{
	const size_t start = out->size, body_size = record->size - trailer_size;
	buffer_put(out, record->data, body_size);
	buffer_put_zeros(out, ALIGN_UP(body_size, WORD) - body_size);
	buffer_put(out, record->data + body_size, trailer_size);
	record_finish(out, start);
}

static bool fits_padded(const struct record *record)
{
	return ALIGN_UP((size_t)record->size, WORD) <= RECORD_MAX_SIZE;
}

/* As end_record(), for the copy of a record that has a trailer. */
static void end_copy(struct perf_data *writer, const struct perf_event *written,
		     const struct record *record, size_t start)
{
	/* A trailer that names no event would end perf's read. */
	struct buffer *out = &writer->outbuf->bytes;
	if (!event_table_by_record(&writer->header.model->recording->events, record_span(record)) &&
	    written->layout.trailer.id)
		memset(out->data + out->size - written->layout.trailer.id, 0, WORD);
	end_record(writer, written, start);
}

static void perf_data_mapping(struct sample_sink *sink, const struct record *record,
			      const struct mmap_record *mmap)
{
	struct perf_data *writer = writer_of(sink);
	const struct perf_event *written = written_event(writer, record->event);
	const size_t start = writer->outbuf->bytes.size;
	struct sample_id where;
	if (!fits_padded(record) ||
	    !sample_id_parse(&written->event->layout, record_span(record), &where))
		return;
	mmap_record_put(&writer->outbuf->bytes, mmap, &written->layout, &where);
	end_copy(writer, written, record, start);
}

static void perf_data_record(struct sample_sink *sink, const struct record *record)
{
	struct perf_data *writer = writer_of(sink);
	const struct perf_event *written = written_event(writer, record->event);
	const size_t start = writer->outbuf->bytes.size;
	const bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (record->type == NOTE_GAP_BEGIN)
		forget_mappings(writer, written, record->time);
	if (record->type >= NOTE_FIRST || (is_switch && writer->has_waits) || !fits_padded(record))
		return;
	put_padded(&writer->outbuf->bytes, record, written->layout.trailer_size);
	end_copy(writer, written, record, start);
}

static void put_unwound(const struct perf_chains *chains, struct buffer *out,
			const struct resolved *sample)
{
	const struct sample_tail *tail = sample->tail;
	const struct record *record = sample->record;
	const size_t start = out->size;
	const size_t kept = tail->callchain_from +
			    (tail->user_registers_from - tail->callchain_to) +
			    (record->size - tail->stack_to);
	buffer_put(out, record->data, tail->callchain_from);
	perf_chain_put(chains, out, sample->stack, STACK_COPY_MAX - MIN(kept, STACK_COPY_MAX));
	buffer_put(out, record->data + tail->callchain_to,
		   tail->user_registers_from - tail->callchain_to);
	buffer_put(out, record->data + tail->stack_to, record->size - tail->stack_to);
	record_finish(out, start);
}

static void put_wait(const struct perf_chains *chains, struct buffer *out,
		     const struct perf_event *written, const struct resolved *sample)
{
	struct sample head = sample->sample;
	head.where.id = first_id(sample->event);
	const size_t start = sample_put_head(out, &written->layout, sample->cpumode, &head);
	perf_chain_put(chains, out, sample->stack, STACK_COPY_MAX - written->layout.head_size);
	record_finish(out, start);
}

/* For a sample that --elf found in a file although it claims to be the kernel's. */
static void move_to_user_space(uint8_t *record, const struct resolved *sample, bool has_own_chain)
{
	struct perf_event_header header = record_header(record);
	header.misc =
		(header.misc & (uint16_t)~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
	memcpy(record, &header, sizeof(header));
	const uint64_t marker = PERF_CONTEXT_USER;
	for (size_t i = 0; has_own_chain && i < sample->tail->callchain.size / WORD; i++) {
		if (span_u64(sample->tail->callchain, i) == PERF_CONTEXT_KERNEL)
			memcpy(record + sample->tail->callchain_from + (i + 1) * WORD, &marker,
			       WORD);
	}
}

static void announce(struct perf_data *writer, struct binary *binary)
{
	if (!table_insert(&writer->announced, key_number(binary->index)))
		return;
	/* perf takes these in at once, so they would outrank the ids of queued MMAP2 records. */
	if (!binary->mark.build_id.size)
		perf_header_put_build_id(writer->header.model, binary, RECORD_HEADER_BUILD_ID,
					 &writer->outbuf->bytes);
}

static void perf_data_sample(struct sample_sink *sink, const struct resolved *sample)
{
	struct perf_data *writer = writer_of(sink);
	struct buffer *out = &writer->outbuf->bytes;
	const struct perf_event *written = written_event(writer, sample->event->index);
	const struct record *record = sample->record;
	if (is_pipe(writer))
		announce(writer, sample->location.binary);
	if (sample->stack && sample->stack->python) {
		struct sample_id where = sample->sample.where;
		where.id = first_id(sample->event);
		perf_chain_put_names(&writer->chains, out, &written->layout, &where);
	}
	const size_t start = out->size;
	if (!record)
		put_wait(&writer->chains, out, written, sample);
	else if (written->is_unwound)
		put_unwound(&writer->chains, out, sample);
	else if (record->size % WORD == 0)
		buffer_put(out, record->data, record->size);
	else if (fits_padded(record))
		put_padded(out, record, 0);
	else
		return;
	if (record && record_cpumode(record->data) != sample->cpumode)
		move_to_user_space(out->data + start, sample, sample->tail && !written->is_unwound);
	struct perf_header *header = &writer->header;
	if (!header->first_sample_time)
		header->first_sample_time = sample->sample.where.time;
	header->last_sample_time = MAX(header->last_sample_time, sample->sample.where.time);
	end_record(writer, written, start);
}

/* As perf closes its own files. */
static void put_lost_totals(struct perf_data *writer)
{
	struct buffer *out = &writer->outbuf->bytes;
	VECTOR_FOR_EACH (written, &writer->header.events) {
		const struct event_totals *totals = &written->event->totals;
		if (!totals->lost && !totals->dropped_samples)
			continue;
		const size_t start = record_begin(out, PERF_RECORD_LOST_SAMPLES, 0);
		buffer_put_u64(out, totals->lost + totals->dropped_samples);
		sample_id_put(out, &written->layout,
			      &(struct sample_id){ .id = first_id(written->event) });
		record_finish(out, start);
	}
}

static struct error *perf_data_finish(struct sample_sink *sink)
{
	struct perf_data *writer = writer_of(sink);
	struct outbuf *outbuf = writer->outbuf;
	finder_cache_embedded(&writer->header.model->finder);
	put_lost_totals(writer);
	/* perf takes a data section of no size for the sign of a killed recorder. */
	record_finish(&outbuf->bytes, record_begin(&outbuf->bytes, RECORD_FINISHED_ROUND, 0));
	if (is_pipe(writer))
		return outbuf_finish(outbuf);
	const struct file_section data = { writer->data_offset,
					   outbuf_offset(outbuf) - writer->data_offset };
	writer->attrs_grew |= catch_up(writer);
	const uint64_t features =
		perf_header_put_features(&writer->header, outbuf_offset(outbuf), &outbuf->bytes);
	if (writer->attrs_grew)
		writer->attrs = perf_header_put_attrs(&writer->header, outbuf_offset(outbuf),
						      &outbuf->bytes);
	TRY(outbuf_finish(outbuf));
	CLEANUP(buffer_deinit) struct buffer start = { 0 };
	perf_header_put_file_start(&writer->header, writer->attrs, data, features, &start);
	return io_write_at(outbuf->file->fd, outbuf->file->name, 0, buffer_span(&start));
}

static void perf_data_destroy(struct sample_sink *sink)
{
	struct perf_data *writer = writer_of(sink);
	VECTOR_FREE(&writer->header.events);
	table_deinit(&writer->announced);
	free(writer);
}

static struct sample_sink *perf_data_open(const struct counted *input, struct output_job *job)
{
	struct perf_data *writer = must_calloc(1, sizeof(*writer));
	writer->sink = (struct sample_sink){ .start = perf_data_start,
					     .sample = perf_data_sample,
					     .before_record = perf_data_record,
					     .mapping = perf_data_mapping,
					     .finish = perf_data_finish,
					     .destroy = perf_data_destroy,
					     .copies_records = true };
	writer->outbuf = &job->outbuf;
	writer->header.model = input->profile->model;
	writer->chains.model = input->profile->model;
	table_init(&writer->announced, 0);
	return &writer->sink;
}

const struct output perf_data_output = {
	.option = "output",
	.letter = 'o',
	.help = "write perf.data here; - for a pipe",
	.kind = OUTPUT_FILE,
	.is_binary = true,
	.is_recording = true,
	.needs_records = true,
	.open_sink = perf_data_open,
};
