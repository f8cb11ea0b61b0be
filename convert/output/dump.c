#include "convert/output/dump.h"

#include <inttypes.h>

#include "convert/model/demangle.h"
#include "libutil/text.h"

#define WORD sizeof(uint64_t)

static void put_field(struct buffer *out, const char *name, const char *text)
{
	buffer_printf(out, " %s=", name);
	text_put_printable(out, text);
}

static void put_start(struct buffer *out, const char *kind, const struct sample_id *where,
		      const struct thread *thread)
{
	buffer_printf(out, "%" PRIu64 ".%09" PRIu64 " %s", where->time / NS_PER_S,
		      where->time % NS_PER_S, kind);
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
	uint64_t offset;
	const char *symbol = names_symbol(names, location, &offset);
	CLEANUP(freep) char *name = name_demangle(symbol ? symbol : UNKNOWN_NAME);
	buffer_printf(out, "0x%" PRIx64 " ", address);
	text_put_printable(out, name);
	if (symbol)
		buffer_printf(out, "+0x%" PRIx64, offset);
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

static void put_branches(struct buffer *out, struct names *names, const struct resolved *sample)
{
	const struct span branches = sample->tail->branches;
	for (size_t i = 0; i < branches.size / WORD; i += 3) {
		buffer_put_text(out, i ? "; " : " branches=[");
		put_code_address(out, names, sample, span_u64(branches, i));
		buffer_put_text(out, " => ");
		put_code_address(out, names, sample, span_u64(branches, i + 1));
		struct perf_branch_entry entry;
		memcpy(&entry, branches.data + i * WORD, sizeof(entry));
		buffer_printf(out, "%s cycles=%u",
			      entry.mispred   ? " mispredicted" :
			      entry.predicted ? " predicted" :
						"",
			      (unsigned)entry.cycles);
	}
	if (branches.size)
		buffer_put_u8(out, ']');
}

static void put_words(struct buffer *out, const char *name, struct span words)
{
	for (size_t i = 0; i < words.size / WORD; i++) {
		if (!i)
			buffer_printf(out, " %s=", name);
		buffer_printf(out, "%s0x%" PRIx64, i ? "," : "", span_u64(words, i));
	}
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
	for (size_t i = 0; i < tail->raw.size; i++)
		buffer_printf(out, "%s%02x", i ? "" : " raw=", tail->raw.data[i]);
	if (type & PERF_SAMPLE_STACK_USER)
		buffer_printf(out, " dump_bytes=%zu", tail->stack.size);
	if (type & PERF_SAMPLE_AUX)
		buffer_printf(out, " aux_bytes=%zu", tail->aux.size);
}

static void put_stack(struct buffer *out, struct names *names, const struct stack *stack)
{
	buffer_put_text(out, " stack=[");
	for (size_t i = 0; stack->cut != CUT_NO_STACK && i < stack->locations.count; i++) {
		buffer_put_text(out, i ? "; " : "");
		put_place(out, names, stack->addresses.items[i],
			  model_location(names->model, stack->locations.items[i]));
	}
	buffer_put_text(out, !stack->cut		? "]" :
			     stack->cut == CUT_NO_STACK ? "no stack]" :
							  "; truncated]");
}

void dump_sample(struct sink *sink, struct names *names, const struct resolved *sample)
{
	struct buffer *out = &sink->bytes;
	const struct perf_event_attr *attr = &sample->event->attr;
	put_start(out, "SAMPLE", &sample->sample.where, sample->thread);
	put_field(out, "event", sample->event->name ? sample->event->name : UNKNOWN_NAME);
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
	sink_drain(sink);
}

static const char *kind_of(uint16_t type)
{
	static const char *const kernel[] = {
		NULL,		"MMAP",
		"LOST",		"COMM",
		"EXIT",		"THROTTLE",
		"UNTHROTTLE",	"FORK",
		"READ",		"SAMPLE",
		"MMAP2",	"AUX",
		"ITRACE_START", "LOST_SAMPLES",
		"SWITCH",	"SWITCH_CPU_WIDE",
		"NAMESPACES",	"KSYMBOL",
		"BPF_EVENT",	"CGROUP",
		"TEXT_POKE",	"AUX_OUTPUT_HW_ID",
	};
	static const char *const notes[] = { "MAPPINGS_LOST", "MAPPINGS_RESUME", "JIT_MAP",
					     "WAIT_STACK", "SWITCHES_LOST" };
	if (type && type < ARRAY_SIZE(kernel))
		return kernel[type];
	return type >= NOTE_FIRST && type < NOTE_FIRST + ARRAY_SIZE(notes) ?
		       notes[type - NOTE_FIRST] :
		       "UNKNOWN";
}

static void put_mmap(struct buffer *out, const struct mmap_record *mmap)
{
	buffer_printf(out, " start=0x%" PRIx64 " length=0x%" PRIx64 " offset=0x%" PRIx64,
		      mmap->start, mmap->length, mmap->offset);
	if (mmap->mark.build_id.size)
		put_field(out, "build_id", build_id_hex(&mmap->mark.build_id).text);
	else if (mmap->mark.inode)
		buffer_printf(out, " device=%" PRIu32 ":%" PRIu32 " inode=%" PRIu64,
			      mmap->mark.major, mmap->mark.minor, mmap->mark.inode);
	put_field(out, "path", mmap->path);
}

/* Appends what the record says. A record about a task also names it in `where`. */
static void describe(struct buffer *out, const struct record *record, const struct event *event,
		     struct sample_id *where)
{
	const struct span bytes = record_span(record);
	const uint16_t type = record->type, misc = record_header(bytes.data).misc;
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	struct note_record note;
	if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    mmap_record_parse(bytes, &mmap)) {
		*where = (struct sample_id){ 0, where->time, mmap.pid, mmap.tid, where->cpu };
		put_mmap(out, &mmap);
	} else if (type == PERF_RECORD_COMM && comm_record_parse(bytes, &comm)) {
		*where = (struct sample_id){ 0, where->time, comm.pid, comm.tid, where->cpu };
		buffer_put_text(out, comm.is_exec ? " exec" : "");
	} else if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
		   task_record_parse(bytes, &task)) {
		*where = (struct sample_id){ 0, where->time, task.pid, task.tid, where->cpu };
		buffer_printf(out, " parent_pid=%" PRIu32 " parent_tid=%" PRIu32, task.parent_pid,
			      task.parent_tid);
	} else if (type >= NOTE_FIRST && note_record_parse(bytes, &note)) {
		*where = (struct sample_id){ 0, note.time, note.pid, note.pid ? note.tid : NO_TASK,
					     NO_CPU };
		buffer_printf(out, " bytes=%zu", note.bytes.size);
	} else if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES) {
		buffer_printf(out, " lost=%" PRIu64, lost_record_count(bytes));
	} else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE) {
		put_field(out, "event", event->name ? event->name : UNKNOWN_NAME);
	} else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
		buffer_put_text(out, !(misc & PERF_RECORD_MISC_SWITCH_OUT)	? " in" :
				     misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? " out preempted" :
										  " out");
	} else {
		buffer_printf(out, " type=%u size=%u", type, record->size);
	}
}

void dump_record(struct sink *sink, struct names *names, const struct record *record)
{
	const struct event *event = names->model->recording->events.list.items[record->event];
	struct sample_id where = {
		.time = record->time, .pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU
	};
	if (record->type < NOTE_FIRST)
		sample_id_parse(&event->layout, record_span(record), &where);
	CLEANUP(buffer_deinit) struct buffer fields = { 0 };
	describe(&fields, record, event, &where);
	put_start(&sink->bytes, kind_of(record->type), &where,
		  tasks_find_thread(&names->model->tasks, where.tid));
	buffer_put_span(&sink->bytes, buffer_span(&fields));
	buffer_put_u8(&sink->bytes, '\n');
	sink_drain(sink);
}
