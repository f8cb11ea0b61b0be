#include "record/timer/records.h"

#include <strings.h>
#include <time.h>

#include "libutil/parse.h"
#include "record/os/memory.h"
#include "record/os/registers.h"

#define CLOCK_NAME "cpu-clock"
/* With the sample's other fields, it fits a record. */
#define MAX_COPY_SIZE ((size_t)NOTE_MAX_BYTES)

enum { CLOCK_ID = 1, WAITS_ID };

static bool is_our_clock(const char *text)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	return strcasecmp(parse_trim(copy), CLOCK_NAME) == 0;
}

bool records_can_serve(const struct sampling *sampling)
{
	const size_t named = sampling->events.count;
	return (!named || (named == 1 && is_our_clock(sampling->events.items[0]))) &&
	       !sampling->data_addresses && !sampling->branch_any && !sampling->branch_trace;
}

static size_t copy_size(const struct sampling *sampling)
{
	if (sampling->call_graph == CALL_GRAPH_NONE)
		return 0;
	const size_t most = MAX_COPY_SIZE -
			    (sampling->adds_frame_pointers ? (1 + PERF_MAX_STACK_DEPTH) * WORD : 0);
	return sampling->copy_size ? MIN(sampling->copy_size, most) : most;
}

static struct perf_event_attr common_attr(const struct sampling *sampling, uint64_t config)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | (sampling->off_cpu ? PERF_SAMPLE_IDENTIFIER : 0),
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

/* It does not exclude the kernel: time there counts for the code that entered it. */
static struct perf_event_attr clock_attr(const struct sampling *sampling, uint64_t period)
{
	struct perf_event_attr attr = common_attr(sampling, PERF_COUNT_SW_CPU_CLOCK);
	attr.freq = 1;
	attr.sample_freq = MAX((NS_PER_S + period / 2) / period, 1);
	attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (sampling->call_graph == CALL_GRAPH_NONE)
		return attr;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.exclude_callchain_kernel = 1;
	attr.sample_max_stack = PERF_MAX_STACK_DEPTH;
	if (sampling->call_graph == CALL_GRAPH_FP)
		return attr;
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.exclude_callchain_user = !sampling->adds_frame_pointers;
	attr.sample_regs_user = USER_REGISTERS;
	attr.sample_stack_user = (uint32_t)copy_size(sampling);
	return attr;
}

static struct error *add_event(struct records *records, struct perf_event_attr attr,
			       const char *name, uint64_t id, struct event **out)
{
	TRY(event_table_add(&records->events, &attr, out));
	event_set_name(*out, name);
	return event_table_add_id(&records->events, *out, id);
}

struct error *records_init(struct records *records, const char *proc,
			   const struct sampling *sampling, uint64_t period)
{
	*records = (struct records){ .proc = proc, .sampling = sampling };
	event_table_init(&records->events);
	TRY(add_event(records, clock_attr(sampling, period), CLOCK_NAME, CLOCK_ID,
		      &records->clock));
	if (!sampling->off_cpu)
		return NULL;
	struct perf_event_attr switches = common_attr(sampling, PERF_COUNT_SW_DUMMY);
	switches.context_switch = 1;
	TRY(add_event(records, switches, OFF_CPU_NAME, WAITS_ID, &records->waits));
	records->waits->is_off_cpu = true;
	return NULL;
}

void records_deinit(struct records *records)
{
	event_table_deinit(&records->events);
	buffer_deinit(&records->built);
	buffer_deinit(&records->stack);
}

/* No two records have the same time, so that sorting keeps their order. */
static struct sample_id begin(struct records *records, struct task_id task, uint64_t id)
{
	const uint64_t now = monotonic_ns();
	records->last_time = MAX(now, records->last_time + 1);
	records->built.size = 0;
	return (struct sample_id){ id, records->last_time, task.pid, task.tid, task.cpu };
}

static void put_task(struct records *records, uint32_t type, struct task_id task,
		     struct task_id parent)
{
	const struct sample_id where = begin(records, task, CLOCK_ID);
	task_record_put(&records->built, type,
			&(struct task_record){ task.pid, parent.pid, task.tid, parent.tid, false },
			&records->clock->layout, &where);
	capture_sideband(records->capture, buffer_span(&records->built), &where);
}

void records_put_fork(struct records *records, struct task_id task, struct task_id parent)
{
	put_task(records, PERF_RECORD_FORK, task, parent);
}

void records_put_exit(struct records *records, struct task_id task)
{
	put_task(records, PERF_RECORD_EXIT, task, task);
}

void records_put_comm(struct records *records, struct task_id task, const char *name, bool is_exec)
{
	const struct sample_id where = begin(records, task, CLOCK_ID);
	comm_record_put(&records->built, &(struct comm_record){ task.pid, task.tid, is_exec, name },
			&records->clock->layout, &where);
	capture_sideband(records->capture, buffer_span(&records->built), &where);
}

void records_put_mapping(struct records *records, struct task_id task, struct mmap_record mmap)
{
	const struct sample_id where = begin(records, task, CLOCK_ID);
	mmap.pid = task.pid;
	mmap.tid = task.tid;
	mmap_record_put(&records->built, &mmap, &records->clock->layout, &where);
	capture_sideband(records->capture, buffer_span(&records->built), &where);
}

void records_put_switch(struct records *records, struct task_id task, uint16_t misc)
{
	const struct sample_id where = begin(records, task, WAITS_ID);
	const size_t start = record_begin(&records->built, PERF_RECORD_SWITCH, misc);
	sample_id_put(&records->built, &records->waits->layout, &where);
	record_finish(&records->built, start);
	capture_record(records->capture, buffer_span(&records->built));
}

struct span records_copy_stack(struct records *records, uint32_t tid, uint64_t sp)
{
	const size_t size = copy_size(records->sampling);
	records->stack.size = 0;
	if (size)
		records->stack.size = memory_read(records->proc, tid, sp,
						  buffer_reserve(&records->stack, size), size);
	return buffer_span(&records->stack);
}

/* A frame starts with the caller's frame pointer and the return address. */
static bool read_frame(const struct records *records, uint32_t tid,
		       const struct registers *registers, uint64_t address, uint64_t frame[2])
{
	uint8_t bytes[2 * sizeof(uint64_t)];
	const size_t size = 2 * registers->word_size;
	const uint64_t offset = address - registers->sp;
	if (offset < records->stack.size && size <= records->stack.size - offset)
		memcpy(bytes, records->stack.data + offset, size);
	else if (memory_read(records->proc, tid, address, bytes, size) != size)
		return false;
	struct cursor c = cursor_over((struct span){ bytes, size }, false);
	for (size_t i = 0; i < 2; i++)
		frame[i] =
			registers->word_size == sizeof(uint32_t) ? cursor_u32(&c) : cursor_u64(&c);
	return true;
}

static void put_callchain(struct records *records, uint32_t tid, const struct registers *registers)
{
	uint64_t chain[1 + PERF_MAX_STACK_DEPTH];
	size_t count = 0;
	if (registers && !records->clock->attr.exclude_callchain_user) {
		chain[count++] = (uint64_t)PERF_CONTEXT_USER;
		chain[count++] = registers->ip;
		for (uint64_t frame[2] = { registers->frame_pointer };
		     count < ARRAY_SIZE(chain) &&
		     read_frame(records, tid, registers, frame[0], frame);)
			chain[count++] = frame[1];
	}
	buffer_put_u64(&records->built, count);
	buffer_put(&records->built, chain, count * sizeof(*chain));
}

static void put_copy(struct records *records, const struct registers *registers)
{
	struct buffer *out = &records->built;
	if (!registers) {
		buffer_put_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
		buffer_put_u64(out, 0);
		return;
	}
	cpu_put_registers(out, registers);
	const size_t size = records->stack.size, room = MAX(ALIGN_UP(size, WORD), WORD);
	buffer_put_u64(out, room);
	buffer_put_span(out, buffer_span(&records->stack));
	buffer_put_zeros(out, room - size);
	buffer_put_u64(out, size);
}

void records_put_sample(struct records *records, struct task_id task, uint16_t cpumode,
			const struct registers *registers, uint64_t weight)
{
	const struct sample sample = { .where = begin(records, task, CLOCK_ID),
				       .ip = registers ? registers->ip : 0,
				       .period = weight };
	const size_t start =
		sample_put_head(&records->built, &records->clock->layout, cpumode, &sample);
	if (records->sampling->call_graph != CALL_GRAPH_NONE)
		put_callchain(records, task.tid, registers);
	if (records->sampling->call_graph == CALL_GRAPH_DWARF)
		put_copy(records, registers);
	record_finish(&records->built, start);
	if (registers)
		capture_python_note(records->capture,
				    capture_read_stopped(records->capture, &sample.where));
	capture_sample(records->capture, records->clock, buffer_span(&records->built), &sample);
}

void records_put_wait_stack(struct records *records, struct task_id task, uint64_t sp, uint64_t ip)
{
	const uint64_t time = begin(records, task, WAITS_ID).time;
	capture_wait_stack(records->capture, records->waits,
			   (struct note_record){ .time = time,
						 .other_time = time,
						 .pid = task.pid,
						 .tid = task.tid,
						 .sp = sp,
						 .ip = ip,
						 .bytes = buffer_span(&records->stack) });
}
