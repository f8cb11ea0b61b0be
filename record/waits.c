#include "record/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/proc.h"

/* Less than this, and the thread is likely to wake before we have read its stack. */
#define MIN_WAIT (100 * NS_PER_US)
#define BUSY_INTERVAL (500 * NS_PER_US)
#define QUIET_INTERVAL (5 * NS_PER_MS)
#define QUIET_AFTER NS_PER_S
#define READS_AT_ONCE 256
/* A switch record behind a LOST record. */
#define LARGEST_RECORD 128
#define SMALLEST_PAGE (4 * KIB)

struct last_switch {
	uint32_t pid;
	bool blocked;
	uint64_t time;
};

void waits_init(struct waits *waits, const struct plan *plan, struct rings *rings,
		struct tracker *tracker, struct duplicates *duplicates)
{
	const struct options *options = plan->options;
	*waits = (struct waits){ .rings = rings,
				 .tracker = tracker,
				 .duplicates = duplicates,
				 .has_lost_count = plan->features & HAS_LOST_COUNT };
	table_init(&waits->threads, sizeof(struct last_switch));
	table_init(&waits->switched, 0);
	if (!options->off_cpu)
		return;
	waits->event = plan->events.list.items[plan->events.list.count - 1];
	if (options->call_graph != CALL_GRAPH_NONE)
		waits->stack_size = MIN(options->dump_size ? options->dump_size : STACK_COPY_MAX,
					NOTE_MAX_BYTES);
	waits->reads_every_wait = waits->stack_size && !plan_find(plan, RING_WAIT_STACKS);
}

void waits_deinit(struct waits *waits)
{
	table_deinit(&waits->threads);
	table_deinit(&waits->switched);
	buffer_deinit(&waits->scratch);
	buffer_deinit(&waits->note);
}

static struct buffer *room_for_record(const struct waits *waits)
{
	return &outbox_packer(waits->tracker->outbox)->literal;
}

static void explain_denial(struct waits *waits)
{
	CLEANUP(freep) char *scope =
		io_read_value("%s/sys/kernel/yama/ptrace_scope", waits->tracker->proc);
	if (!scope || strcmp(scope, "0") == 0)
		return;
	log_note("Yama forbids reading the stacks of waiting threads (kernel.yama.ptrace_scope is "
		 "%s), so some waits have none; set it to 0, or use sudo",
		 scope);
}

/* The line ends with the stack pointer and the address, unless the thread is running. */
static bool read_registers(const char *proc, struct note_record *note)
{
	CLEANUP(freep) char *path =
		must_format("%s/%u/task/%u/syscall", proc, note->pid, note->tid);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[256] = "";
	errno = 0;
	if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0)
		return false;
	for (char *rest = strchr(line, ' '); rest && *rest == ' ';) {
		note->sp = note->ip;
		note->ip = strtoull(rest + 1, &rest, 16);
	}
	return note->sp != 0;
}

/* Slower, but a 32-bit recorder has no other way to a 64-bit address. */
static size_t read_far_memory(const char *proc, uint32_t tid, uint64_t address, void *data,
			      size_t size)
{
	CLEANUP(freep) char *path = must_format("%s/%u/mem", proc, tid);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t got = fd < 0 ? -1 : pread(fd, data, size, (off_t)address);
	return got < 0 ? 0 : (size_t)got;
}

/* Page by page, as a read is only promised to stop short between two pieces. */
static size_t read_memory(const char *proc, uint32_t tid, uint64_t address, void *data, size_t size)
{
	if ((uintptr_t)address != address)
		return read_far_memory(proc, tid, address, data, size);
	struct iovec pieces[NOTE_MAX_BYTES / SMALLEST_PAGE + 2];
	size_t count = 0;
	for (size_t done = 0; done < size; count++) {
		const uintptr_t at = (uintptr_t)address + done;
		memcpy(&pieces[count].iov_base, &at, sizeof(at));
		pieces[count].iov_len = MIN(size - done, SMALLEST_PAGE - at % SMALLEST_PAGE);
		done += pieces[count].iov_len;
	}
	const ssize_t got =
		process_vm_readv((pid_t)tid, &(struct iovec){ data, size }, 1, pieces, count, 0);
	return got < 0 ? 0 : (size_t)got;
}

static void put_stack(struct waits *waits, struct note_record *note)
{
	waits->note.size = 0;
	note_record_put(&waits->note, NOTE_WAIT_STACK, note);
	const struct span record = buffer_span(&waits->note);
	note_record_parse(record, note);
	packer_put_around(
		outbox_packer(waits->tracker->outbox), record,
		&(struct dump){ .tid = note->tid, .address = note->sp, .bytes = note->bytes });
}

static void read_stack(struct waits *waits, uint32_t pid, uint32_t tid)
{
	struct tracker *tracker = waits->tracker;
	if (outbox_pressure(tracker->outbox) != PRESSURE_NONE) {
		waits->event->totals.dropped_stacks++;
		return;
	}
	struct note_record note = { .other_time = monotonic_ns(), .pid = pid, .tid = tid };
	if (!read_registers(tracker->proc, &note)) {
		if (errno == EPERM && !waits->was_denied) {
			waits->was_denied = true;
			explain_denial(waits);
		}
		return;
	}
	waits->scratch.size = 0;
	uint8_t *stack = buffer_reserve(&waits->scratch, waits->stack_size);
	note.bytes = (struct span){ stack, read_memory(tracker->proc, tid, note.sp, stack,
						       waits->stack_size) };
	note.time = monotonic_ns();
	tracker_sampled(tracker, pid, tid);
	note.bytes.size = tracker_cut_stack(
		tracker, &(struct stack_read){ tid, note.time, note.sp, note.bytes });
	if (note.bytes.size)
		put_stack(waits, &note);
}

static void note_switch(struct waits *waits, struct span record, const struct sample_id *where)
{
	const unsigned misc = record_header(record.data).misc;
	struct last_switch *last = table_ensure(&waits->threads, key_number(where->tid));
	if (where->time >= last->time)
		*last = (struct last_switch){ .pid = where->pid,
					      .blocked =
						      (misc & PERF_RECORD_MISC_SWITCH_OUT) &&
						      !(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
					      .time = where->time };
}

static void move_record(struct waits *waits, struct ring *ring, struct span record)
{
	struct sample_id where;
	if (record_header(record.data).type == PERF_RECORD_LOST) {
		waits->event->totals.lost += waits->has_lost_count ? 0 : lost_record_count(record);
		return;
	}
	if (!sample_id_parse(&waits->event->layout, record, &where) ||
	    duplicates_has(waits->duplicates, RING_SWITCHES, waits->event->index, &where))
		return;
	ring->last_time = waits->last_switch = where.time;
	buffer_put_span(room_for_record(waits), record);
	if (waits->unknown_since && where.time >= waits->unknown_since)
		table_ensure(&waits->switched, key_number(where.tid));
	if (waits->reads_every_wait)
		note_switch(waits, record, &where);
}

static void move_switches(struct waits *waits)
{
	VECTOR_FOR_EACH (ring, &waits->rings->kinds[RING_SWITCHES]) {
		ring_refresh(ring);
		for (struct span record; ring_peek(ring, &waits->scratch, &record);
		     ring_skip(ring, record))
			move_record(waits, ring, record);
		if (!ring_release(ring, LARGEST_RECORD))
			continue;
		const uint64_t from = MAX(ring->last_time, waits->tracker->outbox->complete_before);
		waits->unknown_since = monotonic_ns();
		table_clear(&waits->switched);
		note_record_put(
			room_for_record(waits), NOTE_SWITCHES_LOST,
			&(struct note_record){ .time = from, .other_time = waits->unknown_since });
		waits->may_have_lost = true;
	}
}

void waits_move(struct waits *waits)
{
	if (!waits->event)
		return;
	move_switches(waits);
	const uint64_t now = monotonic_ns();
	unsigned reads_left = READS_AT_ONCE;
	for (uint32_t i = waits->threads.count; i--;) {
		const struct key key = *table_key(&waits->threads, i);
		const struct last_switch last =
			*(struct last_switch *)table_value(&waits->threads, i);
		if (last.blocked && (last.time + MIN_WAIT > now || !reads_left))
			continue;
		table_remove(&waits->threads, key);
		if (last.blocked && waits->stack_size) {
			read_stack(waits, last.pid, (uint32_t)key.low);
			reads_left--;
		}
	}
}

uint64_t waits_interval(const struct waits *waits, uint64_t now)
{
	if (waits->threads.count)
		return BUSY_INTERVAL;
	if (!waits->reads_every_wait)
		return UINT64_MAX;
	return now < waits->last_switch + QUIET_AFTER ? BUSY_INTERVAL : QUIET_INTERVAL;
}

static void put_switch(struct waits *waits, uint16_t misc, struct sample_id where)
{
	where.id = waits->event->ids.items[0];
	struct buffer *out = room_for_record(waits);
	const size_t start = record_begin(out, PERF_RECORD_SWITCH, misc);
	sample_id_put(out, &waits->event->layout, &where);
	record_finish(out, start);
}

void waits_survey(struct waits *waits, const struct table *threads)
{
	const uint64_t since = waits->unknown_since;
	const uint64_t time = MAX(since, waits->tracker->outbox->complete_before);
	for (uint32_t i = 0; i < threads->count; i++) {
		const uint32_t pid = (uint32_t)table_key(threads, i)->high;
		const uint32_t tid = (uint32_t)table_key(threads, i)->low;
		struct proc_stat stat;
		if (!proc_read_stat(waits->tracker->proc, tid, &stat) ||
		    !strchr("RSDTt", stat.state))
			continue;
		/* If it has switched, the kernel's own records tell its story. */
		move_switches(waits);
		if (waits->unknown_since != since)
			return;
		if (table_find(&waits->switched, key_number(tid)))
			continue;
		/* One that is only ready switches in next, which makes the converter drop this. */
		const bool blocked = stat.state != 'R';
		put_switch(waits, blocked ? PERF_RECORD_MISC_SWITCH_OUT : 0,
			   (struct sample_id){
				   .time = time, .pid = pid, .tid = tid, .cpu = stat.cpu });
		*(struct last_switch *)table_ensure(&waits->threads, key_number(tid)) =
			(struct last_switch){ pid, blocked, time };
	}
	waits->unknown_since = 0;
	table_clear(&waits->switched);
}

void waits_start_running(struct waits *waits, uint32_t pid, uint64_t time)
{
	put_switch(waits, 0, (struct sample_id){ .time = time, .pid = pid, .tid = pid });
}
