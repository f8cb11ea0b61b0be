#include "record/drain.h"

#include "libutil/os/log.h"
#include "record/kernel.h"
#include "record/proc.h"

#define FLUSH_INTERVAL (250 * NS_PER_MS)
#define TOTALS_INTERVAL (5 * NS_PER_S)
#define JIT_INTERVAL (50 * NS_PER_MS)
/* A record gets its time a moment before it reaches its ring. */
#define ROUND_MARGIN (20 * NS_PER_MS)
/* A new binary is only kept once it has a sample, so look for one soon. */
#define LEAST_PATIENCE (4 * NS_PER_MS)
#define READING_TIME (50 * NS_PER_MS)
/* Past so many wakes in a round, sideband records wait a moment for one another. */
#define PROMPT_WAKES 128
#define GATHERING_TIME NS_PER_MS
/* With this much unwritten, another small round would only take up room. */
#define BACKLOG_TO_SKIP_FLUSH MIB

struct drain *drain_create(struct counters *counters, struct rings *rings, struct writer *writer,
			   int wake_fd, size_t descriptors)
{
	struct drain *drain = must_calloc(1, sizeof(*drain));
	struct plan *plan = drain->plan = counters->plan;
	drain->rings = rings;
	drain->counters = counters;
	outbox_init(&drain->outbox, writer, &plan->events);
	tracker_init(&drain->tracker, plan, &drain->outbox, descriptors);
	duplicates_init(&drain->duplicates, plan);
	waits_init(&drain->waits, plan, rings, &drain->tracker, &drain->duplicates);
	drain->samples.plan = plan;
	drain->samples.rings = rings;
	drain->samples.tracker = &drain->tracker;
	drain->samples.duplicates = &drain->duplicates;
	drain->drained_at = drain->flushed_at = drain->totals_read_at = monotonic_ns();
	drain->sideband.whole_until = drain->drained_at;
	drain->patience = LEAST_PATIENCE;

	VECTOR_PUSH(&drain->fds, (struct pollfd){ .fd = wake_fd, .events = POLLIN });
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		VECTOR_FOR_EACH (ring, &rings->kinds[kind])
			VECTOR_PUSH(&drain->fds,
				    (struct pollfd){ .fd = ring->fd, .events = POLLIN });
	}
	return drain;
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	VECTOR_FREE(&drain->fds);
	waits_deinit(&drain->waits);
	samples_deinit(&drain->samples);
	sideband_deinit(&drain->sideband);
	duplicates_deinit(&drain->duplicates);
	tracker_deinit(&drain->tracker);
	outbox_deinit(&drain->outbox);
	free(drain);
}

void drain_put_kernel(struct drain *drain)
{
	if (!plan_samples_kernel(drain->plan))
		return;
	CLEANUP(buffer_deinit) struct buffer records = { 0 };
	const struct sample_id where = { .time = monotonic_ns(), .pid = NO_TASK };
	drain->samples.names_kernel = kernel_put_mappings(
		drain->plan->machine, plan_layout(drain->plan), &where, &records);
	struct cursor run = cursor_over(buffer_span(&records), false);
	for (struct span record; record_next(&run, &record);)
		buffer_put_span(outbox_sideband(&drain->outbox), record);
}

void drain_add_all_processes(struct drain *drain)
{
	CLEANUP(id_list_deinit) struct id_list pids = { 0 };
	proc_list(&pids, "%s", drain->plan->machine->proc);
	VECTOR_FOR_EACH (pid, &pids.ids)
		tracker_add_unread(&drain->tracker, *pid);
}

static void put_sideband(struct drain *drain, struct span record, const struct sample_id *where)
{
	const uint32_t type = record_header(record.data).type;
	if (type != PERF_RECORD_EXIT && duplicates_has(&drain->duplicates, RING_SIDEBAND, 0, where))
		return;
	struct task_record task;
	if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
	    task_record_parse(record, &task)) {
		duplicates_forget_thread(&drain->duplicates, task.tid);
		if (drain->on_task)
			drain->on_task(drain->context, type, &task, where->time);
		/* It may be the last of the threads that we are attached to. */
		if (type == PERF_RECORD_EXIT && drain->plan->options->target == TARGET_ATTACHED)
			drain->patience = LEAST_PATIENCE;
	}
	tracker_put(&drain->tracker, record, where);
}

static void put_gap(struct drain *drain, struct gap gap)
{
	samples_move(&drain->samples, gap.from);
	tracker_put_gap(&drain->tracker, gap.from, gap.to);
	table_clear(&drain->duplicates.winners);
	if (drain->plan->options->target == TARGET_SYSTEM)
		drain_add_all_processes(drain);
	if (!drain->gap_count++)
		log_note("mapping records were lost, so samples around that time have no names");
}

void drain_step(struct drain *drain)
{
	const uint64_t now = monotonic_ns();
	const struct gap gap =
		sideband_collect(&drain->sideband, drain->rings, drain->counters, now);
	samples_refresh(&drain->samples);
	if (drain->sideband.entries.count) {
		files_look_afresh(&drain->tracker.files);
		drain->sideband_wakes++;
	}
	struct span record;
	for (struct sample_id where; sideband_next(&drain->sideband, now, &record, &where);) {
		samples_move(&drain->samples, where.time);
		put_sideband(drain, record, &where);
	}
	if (gap.to)
		put_gap(drain, gap);
	samples_move(&drain->samples, now);
	drain->drained_at = now;
}

void drain_read_processes(struct drain *drain, uint64_t deadline)
{
	for (drain_step(drain); drain->tracker.unread.count && drain->drained_at < deadline;
	     drain_step(drain))
		tracker_read_one(&drain->tracker);
}

bool drain_wait(struct drain *drain, uint64_t deadline)
{
	const uint64_t now = monotonic_ns();
	const bool is_stopped = outbox_pressure(&drain->outbox) == PRESSURE_STOP;
	uint64_t longest = MIN(drain->patience, waits_interval(&drain->waits, now));
	size_t count = drain->fds.count;
	deadline = MIN(deadline, drain->flushed_at + FLUSH_INTERVAL);
	if (drain->tracker.jit.maps.count && !is_stopped)
		deadline = MIN(deadline, drain->jit_polled_at + JIT_INTERVAL);
	if (drain->tracker.unread.count && !is_stopped)
		longest = 0;
	if (drain->sideband_wakes > PROMPT_WAKES) {
		count -= drain->rings->kinds[RING_SIDEBAND].count;
		longest = MIN(longest, GATHERING_TIME);
	}
	const uint64_t time = MIN(longest, deadline - MIN(deadline, now));
	const struct timespec timeout = { .tv_nsec = (long)time };
	const int ready = ppoll(drain->fds.items, count, &timeout, NULL);
	if (ready == 0 && time == drain->patience)
		drain->patience = MIN(2 * drain->patience, FLUSH_INTERVAL);
	return ready < 0 || drain->fds.items[0].revents;
}

static void read_totals(struct drain *drain)
{
	counters_read_totals(drain->counters);
	drain->samples.may_have_lost = drain->waits.may_have_lost = false;
	drain->totals_read_at = monotonic_ns();
}

static void move_everything(struct drain *drain, uint64_t now)
{
	drain_read_processes(drain, now + READING_TIME);
	const uint64_t drained_at = drain->drained_at;
	/* Switch records are only of use all together; the kernel counts those that it drops. */
	if (outbox_pressure(&drain->outbox) < PRESSURE_SHED_SAMPLES || !drain->waits.event) {
		waits_move(&drain->waits);
		const uint64_t promise =
			MIN(drained_at - ROUND_MARGIN, jit_polled_until(&drain->tracker.jit));
		drain->outbox.complete_before = MAX(drain->outbox.complete_before, promise);
	}
	if (drain->unwanted_count != drain->tracker.files.unwanted_count)
		drain->patience = LEAST_PATIENCE;
	drain->unwanted_count = drain->tracker.files.unwanted_count;
}

bool drain_pass(struct drain *drain)
{
	const uint64_t now = monotonic_ns();
	if (outbox_pressure(&drain->outbox) != PRESSURE_STOP) {
		if (now >= drain->jit_polled_at + JIT_INTERVAL) {
			jit_poll(&drain->tracker.jit);
			drain->jit_polled_at = now;
		}
		move_everything(drain, now);
		tracker_tidy(&drain->tracker, now);
	}
	if (now < drain->flushed_at + FLUSH_INTERVAL)
		return false;
	if (drain->samples.may_have_lost || drain->waits.may_have_lost ||
	    now >= drain->totals_read_at + TOTALS_INTERVAL)
		read_totals(drain);
	if (writer_backlog(drain->outbox.writer) < BACKLOG_TO_SKIP_FLUSH)
		outbox_flush(&drain->outbox);
	drain->flushed_at = now;
	drain->sideband_wakes = 0;
	return true;
}

bool drain_wants_survey(const struct drain *drain)
{
	return drain->waits.unknown_since && !drain->tracker.unread.count &&
	       outbox_pressure(&drain->outbox) == PRESSURE_NONE;
}

void drain_snapshot(struct drain *drain)
{
	jit_poll(&drain->tracker.jit);
	move_everything(drain, monotonic_ns());
	read_totals(drain);
	drain->outbox.batch->wants_snapshot = true;
	outbox_flush(&drain->outbox);
}

void drain_finish(struct drain *drain)
{
	drain_step(drain);
	waits_move(&drain->waits);
	tracker_finish(&drain->tracker);
	read_totals(drain);
	outbox_flush(&drain->outbox);
}
