#include "record/perf/ring_loop.h"

#include "libutil/os/log.h"
#include "record/os/proc.h"

#define CPUS_INTERVAL (50 * NS_PER_MS)
#define TOTALS_INTERVAL (5 * NS_PER_S)
/* A record gets its time a moment before it reaches its ring. */
#define ROUND_MARGIN (20 * NS_PER_MS)
/* A new binary is only kept once it has a sample, so poll for one soon. */
#define LEAST_PATIENCE (4 * NS_PER_MS)
#define MOST_PATIENCE (250 * NS_PER_MS)
/* A pinned reader tells us when its ring fills, unless it is starved. */
#define READERS_PATIENCE (25 * NS_PER_MS)
#define READING_TIME (50 * NS_PER_MS)
/* Past so many wakes in a round, sideband records wait a moment for one another. */
#define PROMPT_WAKES 128
#define GATHERING_TIME NS_PER_MS

void ring_loop_init(struct ring_loop *loop, struct counters *counters, struct rings *rings,
		    struct capture *capture, int wake_fd)
{
	struct event_setup *setup = counters->setup;
	*loop = (struct ring_loop){
		.setup = setup,
		.rings = rings,
		.counters = counters,
		.capture = capture,
		.samples = { .setup = setup,
			     .rings = rings,
			     .capture = capture,
			     .doubles = &loop->doubles,
			     .short_tasks = &loop->short_tasks },
	};
	double_counters_init(&loop->doubles, setup, &counters->doubled_ids);
	short_tasks_init(&loop->short_tasks, counters, capture);
	off_cpu_init(&loop->off_cpu, setup, rings, capture, &loop->doubles);
	loop->drained_at = loop->totals_read_at = monotonic_ns();
	loop->sideband.whole_until = loop->drained_at;
	loop->patience = LEAST_PATIENCE;
	cpu_watch_init(&loop->cpus, setup->system);

	VECTOR_PUSH(&loop->fds, (struct pollfd){ .fd = wake_fd, .events = POLLIN });
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		VECTOR_FOR_EACH (ring, &rings->kinds[kind])
			VECTOR_PUSH(&loop->fds,
				    (struct pollfd){ .fd = ring->fd, .events = POLLIN });
	}
}

void ring_loop_deinit(struct ring_loop *loop)
{
	VECTOR_FREE(&loop->fds);
	cpu_watch_deinit(&loop->cpus);
	off_cpu_deinit(&loop->off_cpu);
	samples_deinit(&loop->samples);
	sideband_deinit(&loop->sideband);
	double_counters_deinit(&loop->doubles);
}

void ring_loop_add_all_processes(struct ring_loop *loop, bool can_wait)
{
	CLEANUP(id_list_deinit) struct id_list pids = { 0 };
	proc_list(&pids, "%s", loop->setup->system->proc);
	VECTOR_FOR_EACH (pid, &pids.ids)
		(can_wait ? capture_add_late : capture_add_unread)(loop->capture, *pid);
}

static void put_sideband(struct ring_loop *loop, struct span record, const struct sample_id *where)
{
	const uint32_t type = record_header(record.data).type;
	if (type == PERF_RECORD_KSYMBOL) {
		capture_kernel_symbol(loop->capture, record);
		return;
	}
	if (type != PERF_RECORD_EXIT &&
	    double_counters_has(&loop->doubles, (struct counter_kind){ .ring = RING_SIDEBAND },
				where))
		return;
	struct task_record task;
	if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
	    task_record_parse(record, &task)) {
		if (type == PERF_RECORD_FORK)
			double_counters_forget_thread(&loop->doubles, task.tid);
		else
			short_tasks_note_exit(&loop->short_tasks);
		if (loop->on_task)
			loop->on_task(loop->context, type, &task, where->time);
		/* It may be the last of the threads that we are attached to. */
		if (type == PERF_RECORD_EXIT &&
		    loop->setup->sampling->target.kind == TARGET_ATTACHED)
			loop->patience = LEAST_PATIENCE;
	}
	capture_sideband(loop->capture, record, where);
}

static void put_gap(struct ring_loop *loop, struct gap gap)
{
	samples_move(&loop->samples, gap.from);
	capture_gap(loop->capture, gap.from, gap.to);
	table_clear(&loop->doubles.winners);
	if (loop->setup->sampling->target.kind == TARGET_SYSTEM)
		ring_loop_add_all_processes(loop, false);
	if (!loop->gap_count++)
		log_note("mapping records were lost, so samples around that time have no names");
}

void ring_loop_step(struct ring_loop *loop)
{
	const uint64_t now = monotonic_ns();
	const struct gap gap = sideband_collect(&loop->sideband, loop->rings, loop->counters, now);
	samples_refresh(&loop->samples);
	loop->sideband_wakes += loop->sideband.entries.count > 0;
	struct span record;
	for (struct sample_id where; sideband_next(&loop->sideband, now, &record, &where);) {
		samples_move(&loop->samples, where.time);
		put_sideband(loop, record, &where);
	}
	if (gap.to)
		put_gap(loop, gap);
	samples_move(&loop->samples, now);
	samples_end_pass(&loop->samples);
	loop->drained_at = now;
}

void ring_loop_read_processes(struct ring_loop *loop, uint64_t deadline)
{
	for (ring_loop_step(loop); capture_has_unread(loop->capture) && loop->drained_at < deadline;
	     ring_loop_step(loop))
		capture_read_one(loop->capture);
}

static void poll_readers(struct ring_loop *loop)
{
	if (!pinned_readers_poll(&loop->readers, loop->counters, loop->capture))
		return;
	struct pollfd *next = loop->fds.items + 1;
	VECTOR_FOR_EACH (ring, &loop->rings->kinds[RING_SAMPLES])
		(next++)->fd = pinned_readers_fd(&loop->readers, ring->fd);
}

bool ring_loop_wait(struct ring_loop *loop, uint64_t deadline)
{
	poll_readers(loop);
	const uint64_t now = monotonic_ns();
	uint64_t longest = MIN(loop->patience, off_cpu_interval(&loop->off_cpu, now));
	if (loop->readers.is_on)
		longest = MIN(longest, READERS_PATIENCE);
	size_t count = loop->fds.count;
	if (loop->sideband_wakes > PROMPT_WAKES) {
		count -= loop->rings->kinds[RING_SIDEBAND].count;
		longest = MIN(longest, GATHERING_TIME);
	}
	const uint64_t time = MIN(longest, deadline - MIN(deadline, now));
	const struct timespec timeout = { .tv_nsec = (long)time };
	const int ready = ppoll(loop->fds.items, count, &timeout, NULL);
	pinned_readers_acknowledge(&loop->readers);
	if (ready == 0 && time == loop->patience)
		loop->patience = MIN(2 * loop->patience, MOST_PATIENCE);
	return ready < 0 || loop->fds.items[0].revents;
}

static void adopt_cpu(void *context, int cpu)
{
	struct ring_loop *loop = context;
	CLEANUP(error_destroyp) struct error *err = counters_reopen(loop->counters, cpu);
	if (err)
		log_note("CPU %d came online, and is left out: %s", cpu, err->message);
	else
		log_detail("CPU %d came online", cpu);
	loop->sideband.was_deaf |= loop->setup->sampling->target.kind == TARGET_SYSTEM;
}

void ring_loop_poll(struct ring_loop *loop)
{
	if (loop->drained_at >= loop->cpus_polled_at + CPUS_INTERVAL) {
		cpu_watch_poll(&loop->cpus, adopt_cpu, loop);
		loop->cpus_polled_at = loop->drained_at;
	}
	ring_loop_read_processes(loop, monotonic_ns() + READING_TIME);
	short_tasks_adjust(&loop->short_tasks, loop->drained_at);
	poll_readers(loop);
	/* Switch records are only of use all together; the kernel counts those that it drops. */
	if (capture_pressure(loop->capture) < PRESSURE_DROP_SAMPLES || !loop->off_cpu.event) {
		off_cpu_move(&loop->off_cpu);
		capture_promise(loop->capture, loop->drained_at - ROUND_MARGIN);
	}
	if (loop->new_binaries != capture_new_binaries(loop->capture))
		loop->patience = LEAST_PATIENCE;
	loop->new_binaries = capture_new_binaries(loop->capture);
}

void ring_loop_end_round(struct ring_loop *loop, bool is_exact)
{
	loop->sideband_wakes = 0;
	double_counters_tidy(&loop->doubles, capture_tasks(loop->capture));
	if (!is_exact && !loop->samples.may_have_lost && !loop->off_cpu.may_have_lost &&
	    monotonic_ns() < loop->totals_read_at + TOTALS_INTERVAL)
		return;
	counters_read_totals(loop->counters);
	loop->samples.may_have_lost = loop->off_cpu.may_have_lost = false;
	loop->totals_read_at = monotonic_ns();
}
