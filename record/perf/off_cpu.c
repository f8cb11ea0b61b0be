#include "record/perf/off_cpu.h"

#include <errno.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/os/memory.h"
#include "record/os/proc.h"

/* Less than this, and the thread is likely to wake before we have read its stack. */
#define MIN_WAIT (100 * NS_PER_US)
#define BUSY_INTERVAL (500 * NS_PER_US)
#define QUIET_INTERVAL (5 * NS_PER_MS)
#define QUIET_AFTER NS_PER_S
#define READS_AT_ONCE 256
/* A switch record behind a LOST record. */
#define LARGEST_RECORD 128

struct last_switch {
	uint32_t pid;
	bool blocked;
	bool has_stack; /* From the kernel, so only an interpreter's frames are left to read. */
	uint64_t time;
};

void off_cpu_init(struct off_cpu *off_cpu, const struct event_setup *setup, struct rings *rings,
		  struct capture *capture, struct double_counters *doubles)
{
	const struct sampling *sampling = setup->sampling;
	*off_cpu = (struct off_cpu){ .rings = rings,
				     .proc = setup->system->proc,
				     .capture = capture,
				     .doubles = doubles,
				     .has_lost_count = setup->features & HAS_LOST_COUNT };
	table_init(&off_cpu->threads, sizeof(struct last_switch));
	table_init(&off_cpu->switched, 0);
	if (!sampling->off_cpu)
		return;
	off_cpu->event = setup->events.list.items[setup->events.list.count - 1];
	if (sampling->call_graph != CALL_GRAPH_NONE)
		off_cpu->stack_size = MIN(
			sampling->copy_size ? sampling->copy_size : STACK_COPY_MAX, NOTE_MAX_BYTES);
	off_cpu->reads_every_wait =
		off_cpu->stack_size && !event_setup_find(setup, RING_WAIT_STACKS);
}

void off_cpu_deinit(struct off_cpu *off_cpu)
{
	table_deinit(&off_cpu->threads);
	table_deinit(&off_cpu->switched);
	buffer_deinit(&off_cpu->scratch);
	buffer_deinit(&off_cpu->built);
}

static void put_built(struct off_cpu *off_cpu)
{
	capture_record(off_cpu->capture, buffer_span(&off_cpu->built));
	off_cpu->built.size = 0;
}

static void explain_denial(struct off_cpu *off_cpu)
{
	CLEANUP(freep) char *scope =
		io_read_value("%s/sys/kernel/yama/ptrace_scope", off_cpu->proc);
	if (!scope || strcmp(scope, "0") == 0)
		return;
	log_note("Yama forbids reading the stacks of waiting threads (kernel.yama.ptrace_scope is "
		 "%s), so some waits have none; set it to 0, or use sudo",
		 scope);
}

static void read_stack(struct off_cpu *off_cpu, uint32_t pid, uint32_t tid)
{
	struct note_record note = { .other_time = monotonic_ns(), .pid = pid, .tid = tid };
	if (!proc_read_blocked_at(off_cpu->proc, tid, &note.sp, &note.ip)) {
		if (errno == EPERM && !off_cpu->was_denied) {
			off_cpu->was_denied = true;
			explain_denial(off_cpu);
		}
		return;
	}
	off_cpu->scratch.size = 0;
	uint8_t *stack = buffer_reserve(&off_cpu->scratch, off_cpu->stack_size);
	note.bytes = (struct span){ stack, memory_read(off_cpu->proc, tid, note.sp, stack,
						       off_cpu->stack_size) };
	note.time = monotonic_ns();
	capture_wait_stack(off_cpu->capture, off_cpu->event, note);
}

static void note_switch(struct off_cpu *off_cpu, struct span record, const struct sample_id *where)
{
	const unsigned misc = record_header(record.data).misc;
	off_cpu->last_switch = where->time;
	struct last_switch *last = table_ensure(&off_cpu->threads, key_number(where->tid));
	if (where->time >= last->time)
		*last = (struct last_switch){ .pid = where->pid,
					      .blocked =
						      (misc & PERF_RECORD_MISC_SWITCH_OUT) &&
						      !(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
					      .has_stack = !off_cpu->reads_every_wait,
					      .time = where->time };
}

static void move_record(struct off_cpu *off_cpu, struct ring *ring, struct span record)
{
	struct sample_id where;
	if (record_header(record.data).type == PERF_RECORD_LOST) {
		off_cpu->event->totals.lost +=
			off_cpu->has_lost_count ? 0 : lost_record_count(record);
		return;
	}
	if (!sample_id_parse(&off_cpu->event->layout, record, &where) ||
	    double_counters_has(
		    off_cpu->doubles,
		    (struct counter_kind){ RING_SWITCHES, off_cpu->event->index, false }, &where))
		return;
	ring->last_time = where.time;
	capture_record(off_cpu->capture, record);
	if (off_cpu->unknown_since && where.time >= off_cpu->unknown_since)
		table_ensure(&off_cpu->switched, key_number(where.tid));
	if (off_cpu->reads_every_wait || capture_is_interpreted(off_cpu->capture, where.pid))
		note_switch(off_cpu, record, &where);
}

static void move_switches(struct off_cpu *off_cpu)
{
	VECTOR_FOR_EACH (ring, &off_cpu->rings->kinds[RING_SWITCHES]) {
		ring_refresh(ring);
		for (struct span record; ring_peek(ring, &off_cpu->scratch, &record);
		     ring_skip(ring, record))
			move_record(off_cpu, ring, record);
		if (!ring_release(ring, LARGEST_RECORD))
			continue;
		const uint64_t from = MAX(ring->last_time, capture_promised(off_cpu->capture));
		off_cpu->unknown_since = monotonic_ns();
		table_clear(&off_cpu->switched);
		note_record_put(&off_cpu->built, NOTE_SWITCHES_LOST,
				&(struct note_record){ .time = from,
						       .other_time = off_cpu->unknown_since });
		put_built(off_cpu);
		off_cpu->may_have_lost = true;
	}
}

void off_cpu_move(struct off_cpu *off_cpu)
{
	if (!off_cpu->event)
		return;
	move_switches(off_cpu);
	const uint64_t now = monotonic_ns();
	unsigned reads_left = READS_AT_ONCE;
	for (uint32_t i = off_cpu->threads.count; i--;) {
		const struct key key = *table_key(&off_cpu->threads, i);
		const struct last_switch last =
			*(struct last_switch *)table_value(&off_cpu->threads, i);
		if (last.blocked && (last.time + MIN_WAIT > now || !reads_left))
			continue;
		table_remove(&off_cpu->threads, key);
		if (last.blocked && off_cpu->stack_size) {
			if (!last.has_stack)
				read_stack(off_cpu, last.pid, (uint32_t)key.low);
			capture_python_note(off_cpu->capture,
					    capture_read_blocked(off_cpu->capture, last.pid,
								 (uint32_t)key.low));
			reads_left--;
		}
	}
}

uint64_t off_cpu_interval(const struct off_cpu *off_cpu, uint64_t now)
{
	if (off_cpu->threads.count)
		return BUSY_INTERVAL;
	if (!off_cpu->reads_every_wait &&
	    !(off_cpu->event && capture_python(off_cpu->capture, true)))
		return UINT64_MAX;
	return now < off_cpu->last_switch + QUIET_AFTER ? BUSY_INTERVAL : QUIET_INTERVAL;
}

static void put_switch(struct off_cpu *off_cpu, uint16_t misc, struct sample_id where)
{
	where.id = off_cpu->event->ids.items[0];
	struct buffer *out = &off_cpu->built;
	const size_t start = record_begin(out, PERF_RECORD_SWITCH, misc);
	sample_id_put(out, &off_cpu->event->layout, &where);
	record_finish(out, start);
	put_built(off_cpu);
}

void off_cpu_survey(struct off_cpu *off_cpu, const struct table *threads)
{
	const uint64_t since = off_cpu->unknown_since;
	const uint64_t time = MAX(since, capture_promised(off_cpu->capture));
	for (uint32_t i = 0; i < threads->count; i++) {
		const uint32_t pid = (uint32_t)table_key(threads, i)->high;
		const uint32_t tid = (uint32_t)table_key(threads, i)->low;
		struct proc_stat stat;
		if (!proc_read_stat(off_cpu->proc, tid, &stat) || !strchr("RSDTt", stat.state))
			continue;
		/* If it has switched, the kernel's own records tell its story. */
		move_switches(off_cpu);
		if (off_cpu->unknown_since != since)
			return;
		if (table_find(&off_cpu->switched, key_number(tid)))
			continue;
		/* One that is only ready switches in next, which makes the converter drop this. */
		const bool blocked = stat.state != 'R';
		put_switch(off_cpu, blocked ? PERF_RECORD_MISC_SWITCH_OUT : 0,
			   (struct sample_id){
				   .time = time, .pid = pid, .tid = tid, .cpu = stat.cpu });
		*(struct last_switch *)table_ensure(&off_cpu->threads, key_number(tid)) =
			(struct last_switch){ pid, blocked, .time = time };
	}
	off_cpu->unknown_since = 0;
	table_clear(&off_cpu->switched);
}

void off_cpu_start_running(struct off_cpu *off_cpu, uint32_t pid, uint64_t time)
{
	put_switch(off_cpu, 0, (struct sample_id){ .time = time, .pid = pid, .tid = pid });
}
