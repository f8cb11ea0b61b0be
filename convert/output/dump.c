/* dump: one line for each record, with every field that was recorded and its names resolved. */
#include <inttypes.h>
#include <sys/mman.h>

#include "convert/output/output.h"

struct dump {
	struct sample_sink sink;
	struct outbuf *outbuf;
	struct names *names;
};

static void put_field(struct buffer *out, const char *name, const char *text)
{
	buffer_printf(out, " %s=", name);
	text_put_printable(out, text);
}

static void put_time(struct buffer *out, const char *before, uint64_t time)
{
	buffer_printf(out, "%s%" PRIu64 ".%09" PRIu64, before, time / NS_PER_S, time % NS_PER_S);
}

static void put_start(struct buffer *out, const char *kind, const struct sample_id *where,
		      const struct thread *thread)
{
	put_time(out, "", where->time);
	buffer_printf(out, " %s", kind);
	if (thread)
		put_field(out, "comm", thread_comm(thread).text);
	if (where->tid != NO_TASK)
		buffer_printf(out, " pid=%" PRId32 " tid=%" PRId32, (int32_t)where->pid,
			      (int32_t)where->tid);
	if (where->cpu != NO_CPU)
		buffer_printf(out, " cpu=%" PRIu32, where->cpu);
}

static void put_place(struct buffer *out, struct names *names, uint64_t address,
		      struct location location)
{
	const struct named_code code = names_code_at(names, location);
	buffer_printf(out, "0x%" PRIx64 " ", address);
	text_put_printable(out, code.definition ? code.definition->name : UNKNOWN_NAME);
	if (code.definition)
		buffer_printf(out, "+0x%" PRIx64, code.offset);
	buffer_put_text(out, " (");
	text_put_printable(out, location.binary->name);
	buffer_put_u8(out, ')');
}

/* A branch does not say which side of the kernel boundary it is on. */
static void put_code_address(struct buffer *out, struct names *names, const struct resolved *sample,
			     uint64_t address)
{
	struct process *process = sample->thread->process;
	const bool is_guest = sample->cpumode > PERF_RECORD_MISC_HYPERVISOR;
	const uint16_t mode = is_guest				      ? sample->cpumode :
			      range_map_find(&process->maps, address) ? PERF_RECORD_MISC_USER :
									PERF_RECORD_MISC_KERNEL;
	put_place(out, names, address,
		  model_locate(names->model, process, mode, address, sample->sample.where.time));
}

/* Intel's branch trace store puts a branch's target where a data address would be. */
static bool traces_branches(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (uint32_t)attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && !attr->freq &&
	       attr->sample_period == 1;
}

static void put_words(struct buffer *out, const char *name, struct span words)
{
	for (size_t i = 0; i < words.size / WORD; i++) {
		if (!i)
			buffer_printf(out, " %s=", name);
		buffer_printf(out, "%s0x%" PRIx64, i ? "," : "", span_u64(words, i));
	}
}

static void put_bytes(struct buffer *out, const char *name, struct span bytes)
{
	if (bytes.size)
		buffer_printf(out, " %s=", name);
	for (size_t i = 0; i < bytes.size; i++)
		buffer_printf(out, "%02x", bytes.data[i]);
}

static void put_branch_flags(struct buffer *out, const uint8_t *branch)
{
	struct perf_branch_entry entry;
	memcpy(&entry, branch, sizeof(entry));
	buffer_printf(out, "%s cycles=%u",
		      entry.mispred   ? " mispredicted" :
		      entry.predicted ? " predicted" :
					"",
		      (unsigned)entry.cycles);
	/* Kernels keep adding to the rest, so it has no names here. */
	entry.mispred = 0;
	entry.predicted = 0;
	entry.cycles = 0;
	const uint64_t rest = span_u64((struct span){ (uint8_t *)&entry, sizeof(entry) }, 2);
	if (rest)
		buffer_printf(out, " flags=0x%" PRIx64, rest);
}

static void put_branches(struct buffer *out, struct names *names, const struct resolved *sample)
{
	const struct span branches = sample->tail->branches;
	if (!branches.size)
		return;
	for (size_t i = 0; i < branches.size / WORD; i += 3) {
		buffer_put_text(out, i ? "; " : " branches=[");
		put_code_address(out, names, sample, span_u64(branches, i));
		buffer_put_text(out, " => ");
		put_code_address(out, names, sample, span_u64(branches, i + 1));
		put_branch_flags(out, branches.data + i * WORD);
	}
	buffer_put_u8(out, ']');
	const uint64_t type = sample->event->layout.branch_type;
	if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
		put_words(out, "branch_index", (struct span){ branches.data - WORD, WORD });
	if (type & BRANCH_SAMPLE_COUNTERS)
		put_words(out, "branch_counters",
			  (struct span){ branches.data + branches.size, branches.size / 3 });
}

static void put_tail(struct buffer *out, const struct resolved *sample)
{
	const struct sample_tail *tail = sample->tail;
	const uint64_t type = sample->event->attr.sample_type;
	const struct {
		uint64_t flag;
		const char *name;
		uint64_t value;
	} words[] = {
		{ PERF_SAMPLE_WEIGHT_TYPE, "weight", tail->weight },
		{ PERF_SAMPLE_DATA_SRC, "data_src", tail->data_src },
		{ PERF_SAMPLE_TRANSACTION, "transaction", tail->transaction },
		{ PERF_SAMPLE_PHYS_ADDR, "phys_addr", tail->phys_addr },
		{ PERF_SAMPLE_CGROUP, "cgroup", tail->cgroup },
		{ PERF_SAMPLE_DATA_PAGE_SIZE, "data_page_size", tail->data_page_size },
		{ PERF_SAMPLE_CODE_PAGE_SIZE, "code_page_size", tail->code_page_size },
	};
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (type & words[i].flag)
			buffer_printf(out, " %s=0x%" PRIx64, words[i].name, words[i].value);
	}
	put_words(out, "read", tail->read);
	put_words(out, "user_regs", tail->user_registers.values);
	put_words(out, "intr_regs", tail->interrupt_registers.values);
	put_bytes(out, "raw", tail->raw);
	if (type & PERF_SAMPLE_STACK_USER)
		buffer_printf(out, " dump_bytes=%zu", tail->stack.size);
	if (type & PERF_SAMPLE_AUX)
		buffer_printf(out, " aux_bytes=%zu", tail->aux.size);
}

static void put_stack(struct buffer *out, struct names *names, const struct stack *stack)
{
	buffer_put_text(out, " stack=[");
	for (size_t i = 0; stack->truncation != TRUNCATION_NO_STACK && i < stack->frames.count;
	     i++) {
		buffer_put_text(out, i ? "; " : "");
		put_place(out, names, stack->frames.items[i].address,
			  model_location(names->model, stack->frames.items[i].location));
	}
	buffer_put_text(out, !stack->truncation			      ? "]" :
			     stack->truncation == TRUNCATION_NO_STACK ? "no stack]" :
									"; truncated]");
}

static void dump_sample(struct sample_sink *sink, const struct resolved *sample)
{
	const struct dump *dump = CONTAINER_OF(sink, struct dump, sink);
	struct names *names = dump->names;
	struct buffer *out = &dump->outbuf->bytes;
	const struct perf_event_attr *attr = &sample->event->attr;
	put_start(out, "SAMPLE", &sample->sample.where, sample->thread);
	put_field(out, "event", sample->event->name ? sample->event->name : UNKNOWN_NAME);
	if (sample->record && sample->event->layout.head.stream_id)
		buffer_printf(
			out, " stream_id=%" PRIu64,
			sample_word(sample->record->data, sample->event->layout.head.stream_id, 0));
	buffer_printf(out, " period=%" PRIu64 " ip=", sample->sample.period);
	put_place(out, names, sample->sample.ip, sample->location);
	if (attr->sample_type & PERF_SAMPLE_ADDR && traces_branches(attr)) {
		buffer_put_text(out, " => ");
		put_code_address(out, names, sample, sample->sample.addr);
	} else if (attr->sample_type & PERF_SAMPLE_ADDR) {
		buffer_printf(out, " addr=0x%" PRIx64, sample->sample.addr);
	}
	if (sample->tail) {
		put_tail(out, sample);
		put_branches(out, names, sample);
	}
	if (sample->stack)
		put_stack(out, names, sample->stack);
	buffer_put_u8(out, '\n');
	outbuf_drain(dump->outbuf);
}

enum field_type { SKIP, TASK, EVENT, U16, U32, U64, HEX, TEXT, WORDS, BYTES };

struct field {
	enum field_type type;
	const char *name;
};

/* The kernel's records, with the fields of those that no other part of kprof parses. */
static const struct kind {
	const char *name;
	struct field fields[6];
} kinds[] = {
	{ .name = "UNKNOWN" },
	{ .name = "MMAP" },
	{ "LOST", { { EVENT, "event" }, { U64, "lost" } } },
	{ .name = "COMM" },
	{ .name = "EXIT" },
	{ "THROTTLE", { { SKIP, "time" }, { EVENT, "event" }, { U64, "counter_id" } } },
	{ "UNTHROTTLE", { { SKIP, "time" }, { EVENT, "event" }, { U64, "counter_id" } } },
	{ .name = "FORK" },
	{ "READ", { { TASK, "task" }, { WORDS, "read" } } },
	{ .name = "SAMPLE" },
	{ .name = "MMAP2" },
	{ "AUX", { { HEX, "offset" }, { HEX, "length" }, { HEX, "flags" } } },
	{ "ITRACE_START", { { TASK, "task" } } },
	{ "LOST_SAMPLES", { { U64, "lost" } } },
	{ .name = "SWITCH" },
	{ "SWITCH_CPU_WIDE", { { U32, "other_pid" }, { U32, "other_tid" } } },
	{ "NAMESPACES", { { TASK, "task" }, { SKIP, "count" }, { WORDS, "devices_and_inodes" } } },
	{ "KSYMBOL",
	  { { HEX, "start" },
	    { U32, "length" },
	    { U16, "type" },
	    { U16, "flags" },
	    { TEXT, "name" } } },
	{ "BPF_EVENT", { { U16, "type" }, { U16, "flags" }, { U32, "id" }, { BYTES, "tag" } } },
	{ "CGROUP", { { HEX, "cgroup" }, { TEXT, "path" } } },
	{ "TEXT_POKE",
	  { { HEX, "addr" }, { U16, "old_length" }, { U16, "new_length" }, { BYTES, "bytes" } } },
	{ "AUX_OUTPUT_HW_ID", { { HEX, "hw_id" } } },
};

/* A record other than a sample, on its way to a line. */
struct line {
	const struct event_table *events;
	const char *kind;
	struct sample_id where; /* From the trailer, unless the record is about another task. */
	struct buffer fields;
};

static void set_task(struct line *line, uint32_t pid, uint32_t tid)
{
	line->where.pid = pid;
	line->where.tid = tid;
}

static void put_listed_field(struct line *line, const struct field *field, struct cursor *body)
{
	struct buffer *out = &line->fields;
	const struct event *event;
	const char *text;
	uint64_t id;
	switch (field->type) {
	case SKIP:
		cursor_skip(body, WORD);
		break;
	case TASK:
		line->where.pid = cursor_u32(body);
		line->where.tid = cursor_u32(body);
		break;
	case EVENT:
		id = cursor_u64(body);
		event = event_table_by_id(line->events, id);
		if (event && event->name)
			put_field(out, field->name, event->name);
		else
			buffer_printf(out, " id=%" PRIu64, id);
		break;
	case U16:
		buffer_printf(out, " %s=%u", field->name, cursor_u16(body));
		break;
	case U32:
		buffer_printf(out, " %s=%" PRId32, field->name, (int32_t)cursor_u32(body));
		break;
	case U64:
		buffer_printf(out, " %s=%" PRIu64, field->name, cursor_u64(body));
		break;
	case HEX:
		put_words(out, field->name, cursor_bytes(body, WORD));
		break;
	case TEXT:
		text = cursor_string(body);
		put_field(out, field->name, text ? text : "");
		break;
	case WORDS:
		put_words(out, field->name, cursor_rest(body));
		break;
	case BYTES:
		put_bytes(out, field->name, cursor_rest(body));
		break;
	}
}

static void put_mmap(struct buffer *out, const struct mmap_record *mmap)
{
	buffer_printf(out, " start=0x%" PRIx64 " length=0x%" PRIx64 " offset=0x%" PRIx64,
		      mmap->start, mmap->length, mmap->offset);
	if (mmap->prot || mmap->flags)
		buffer_printf(out, " prot=%c%c%c flags=0x%" PRIx32,
			      mmap->prot & PROT_READ ? 'r' : '-',
			      mmap->prot & PROT_WRITE ? 'w' : '-',
			      mmap->prot & PROT_EXEC ? 'x' : '-', mmap->flags);
	if (mmap->is_data)
		buffer_put_text(out, " data");
	if (mmap->mark.build_id.size)
		put_field(out, "build_id", build_id_hex(&mmap->mark.build_id).text);
	else if (mmap->mark.inode)
		buffer_printf(out,
			      " device=%" PRIu32 ":%" PRIu32 " inode=%" PRIu64
			      " generation=%" PRIu64,
			      mmap->mark.major, mmap->mark.minor, mmap->mark.inode,
			      mmap->mark.generation);
	put_field(out, "path", mmap->path);
}

static void describe_kernel_record(struct line *line, const struct record *record,
				   const struct sample_layout *layout)
{
	struct span bytes = record_span(record);
	struct buffer *out = &line->fields;
	const uint16_t type = record->type, misc = record_header(bytes.data).misc;
	const struct kind *kind = &kinds[type < ARRAY_SIZE(kinds) ? type : 0];
	line->kind = kind->name;
	const bool has_trailer = sample_id_parse(layout, bytes, &line->where);
	if (has_trailer && layout->trailer.stream_id)
		buffer_printf(out, " stream_id=%" PRIu64,
			      sample_word(bytes.data, bytes.size - layout->trailer.stream_id, 0));
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    mmap_record_parse(bytes, &mmap)) {
		set_task(line, mmap.pid, mmap.tid);
		put_mmap(out, &mmap);
	} else if (type == PERF_RECORD_COMM && comm_record_parse(bytes, &comm)) {
		set_task(line, comm.pid, comm.tid);
		buffer_put_text(out, comm.is_exec ? " exec" : "");
	} else if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
		   task_record_parse(bytes, &task)) {
		set_task(line, task.pid, task.tid);
		buffer_printf(out, " parent_pid=%" PRIu32 " parent_tid=%" PRIu32, task.parent_pid,
			      task.parent_tid);
	} else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
		buffer_put_text(out, !(misc & PERF_RECORD_MISC_SWITCH_OUT)	? " in" :
				     misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? " out preempted" :
										  " out");
	} else if (!kind->fields[0].name) {
		buffer_printf(out, " type=%u size=%u", type, record->size);
	}
	bytes.size -= has_trailer ? layout->trailer_size : 0;
	struct cursor body = record_body(bytes);
	for (const struct field *field = kind->fields; field->name && cursor_left(&body); field++)
		put_listed_field(line, field, &body);
}

static void describe_note(struct line *line, const struct record *record)
{
	static const char *const names[] = { "MAPPINGS_LOST",
					     "MAPPINGS_RESUME",
					     "JIT_MAP",
					     "WAIT_STACK",
					     "SWITCHES_LOST",
					     [NOTE_PYTHON_STACK - NOTE_FIRST] = "PYTHON_STACK",
					     "PYTHON_WAIT",
					     [NOTE_JIT_CODE - NOTE_FIRST] = "JIT_CODE",
					     "CODE_WINDOW",
					     [NOTE_CGROUP - NOTE_FIRST] = "CGROUP",
					     [NOTE_CMDLINE - NOTE_FIRST] = "CMDLINE" };
	const size_t index = (size_t)record->type - NOTE_FIRST;
	struct buffer *out = &line->fields;
	struct note_record note;
	line->kind = index < ARRAY_SIZE(names) && names[index] ? names[index] : kinds[0].name;
	if (!note_record_parse(record_span(record), &note))
		return;
	line->where.time = note.time;
	set_task(line, note.pid, note.pid ? note.tid : NO_TASK);
	if (note.other_time)
		put_time(out, note.other_time < note.time ? " since=" : " until=", note.other_time);
	if (record->type == NOTE_JIT_CODE)
		buffer_printf(out, " start=0x%" PRIx64 " length=0x%" PRIx64, note.ip, note.sp);
	if (record->type == NOTE_CODE_WINDOW)
		buffer_printf(out, " start=0x%" PRIx64, note.ip);
	if (record->type == NOTE_WAIT_STACK)
		buffer_printf(out, " ip=0x%" PRIx64 " sp=0x%" PRIx64, note.ip, note.sp);
	buffer_printf(out, " bytes=%zu", note.bytes.size);
}

static void dump_record(struct sample_sink *sink, const struct record *record)
{
	const struct dump *dump = CONTAINER_OF(sink, struct dump, sink);
	struct buffer *out = &dump->outbuf->bytes;
	struct line line = { .events = &dump->names->model->recording->events,
			     .where = { 0, record->time, NO_TASK, NO_TASK, NO_CPU } };
	if (record->type >= NOTE_FIRST)
		describe_note(&line, record);
	else
		describe_kernel_record(&line, record,
				       &line.events->list.items[record->event]->layout);
	put_start(out, line.kind, &line.where,
		  tasks_find_thread(&dump->names->model->tasks, line.where.tid));
	buffer_put_span(out, buffer_span(&line.fields));
	buffer_put_u8(out, '\n');
	buffer_deinit(&line.fields);
	outbuf_drain(dump->outbuf);
}

static void destroy_dump(struct sample_sink *sink)
{
	free(CONTAINER_OF(sink, struct dump, sink));
}

static struct sample_sink *open_dump(const struct counted *input, struct output_job *job)
{
	struct dump *dump = must_calloc(1, sizeof(*dump));
	*dump = (struct dump){
		{ .sample = dump_sample, .after_record = dump_record, .destroy = destroy_dump },
		&job->outbuf,
		input->names
	};
	return &dump->sink;
}

static void end_dump(const struct results *results, struct output_job *job)
{
	outbuf_flush(&job->outbuf);
	report_log_notes(results->now.report);
}

const struct output dump_output = {
	.option = "dump",
	.help = "print each record, and no summary",
	.kind = OUTPUT_SUMMARY,
	.needs_records = true,
	.open_sink = open_dump,
	.write = end_dump,
};
