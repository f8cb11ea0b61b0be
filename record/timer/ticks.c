#include "record/timer/ticks.h"

#include <errno.h>

#include "libutil/os/log.h"
#include "record/timer/waits.h"

/* Of the threads that have not run for so long, each tick polls only so many, in turn. */
#define IDLE_AFTER (250 * NS_PER_MS)
#define IDLE_POLLS 8
#define IDLE_POLLS_FOR_WAITS 32
/* A thread on another CPU stops sooner than we could sleep and wake again. */
#define SPINNING_TIME (40 * NS_PER_US)
#define LONGEST_PAUSE (500 * NS_PER_MS)
#define MOST_SAMPLES_AT_ONCE 256
#define CALIBRATION_TICKS 16
#define RETRY_DELAY (60 * NS_PER_US)
#define MOST_RETRIES 8

/* A long system call may be found by many ticks before it ends. */
static void put_samples(struct ticks *ticks, struct followed_thread *thread, uint16_t cpumode,
			const struct registers *registers)
{
	for (unsigned left = MIN(thread->hits, MOST_SAMPLES_AT_ONCE); left; left--) {
		const uint64_t weight = thread->weight / left;
		records_put_sample(ticks->records, thread->id, cpumode, registers, weight);
		ticks->sampled_time += weight;
		thread->weight -= weight;
	}
	thread->hits = thread->retries = 0;
}

static void drop_hits(struct followed_thread *thread)
{
	thread->account.unsampled += (int64_t)thread->weight;
	thread->weight = thread->hits = thread->retries = 0;
	thread->awaits_retry = false;
}

/* To drop it would cheat the code that the scheduler shields from us, as just after a wait. */
static void retry_soon(struct ticks *ticks, struct followed_thread *thread)
{
	if (++thread->retries > MOST_RETRIES) {
		drop_hits(thread);
		return;
	}
	thread->awaits_retry = true;
	ticks->retry_at = monotonic_ns() + RETRY_DELAY;
}

/* The time still counts for the thread: for its exit, or for a place that we may not see. */
static void put_without_place(struct ticks *ticks, struct followed_thread *thread)
{
	followed_record_birth(&ticks->followed, thread);
	struct proc_stat stat;
	const bool is_there = proc_read_stat(ticks->records->proc, thread->id.tid, &stat);
	if (is_there)
		followed_update(&ticks->followed, thread, &stat);
	put_samples(ticks, thread,
		    is_there && !stat.is_exiting ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
		    NULL);
}

static void put_at(struct ticks *ticks, struct followed_thread *thread,
		   const struct registers *registers)
{
	followed_prepare_stack(&ticks->followed, thread, registers->sp, registers->ip);
	put_samples(ticks, thread, PERF_RECORD_MISC_USER, registers);
}

static void on_stop(void *context, uint32_t tid, const struct registers *registers,
		    enum call_kind call)
{
	struct ticks *ticks = context;
	VECTOR_FOR_EACH (awaited, &ticks->awaited.ids) {
		if (*awaited == tid)
			*awaited = ticks->awaited.ids.items[--ticks->awaited.ids.count];
	}
	struct followed_thread *thread = followed_thread(&ticks->followed, tid);
	if (!thread || !thread->hits || !ticks->records->capture)
		return;
	if (!registers) {
		put_without_place(ticks, thread);
		return;
	}
	/* Such a call is too short to have kept us waiting: the scheduler did, until the call. */
	if (thread->gave_way && call == CALL_RESCHEDULES) {
		retry_soon(ticks, thread);
		return;
	}
	const uint64_t stopped_at = monotonic_ns();
	put_at(ticks, thread, registers);
	/* Should the kernel count an arrival twice, the thread would seem to run for ever. */
	if (ticks->count % CALIBRATION_TICKS == 0 || registers->result < 0)
		activity_calibrate(&thread->activity, &ticks->scheduler);
	if (!ticks->displaces)
		pace_put_off(&ticks->pace, monotonic_ns() - stopped_at);
}

void ticks_init(struct ticks *ticks, const struct target *target, size_t descriptors)
{
	scheduler_init(&ticks->scheduler, target->system->proc, descriptors);
	followed_init(&ticks->followed, ticks->records, &ticks->scheduler);
	discovery_init(&ticks->discovery, target, &ticks->followed);
	tracer_init(&ticks->tracer, target->system, (uint32_t)target->command.pid, on_stop, ticks);
}

void ticks_deinit(struct ticks *ticks)
{
	if (!ticks->followed.records)
		return;
	tracer_deinit(&ticks->tracer);
	discovery_deinit(&ticks->discovery);
	followed_deinit(&ticks->followed);
	scheduler_deinit(&ticks->scheduler);
	VECTOR_FREE(&ticks->polled);
	id_list_deinit(&ticks->awaited);
}

static void observe_wait(struct ticks *ticks, struct followed_thread *thread,
			 enum presence presence)
{
	if (ticks->records->waits && capture_pressure(ticks->records->capture) != PRESSURE_STOP)
		waits_observe(&ticks->followed, thread, presence,
			      tracer_registers_in_call(&ticks->tracer, thread->id.tid));
}

static void read_processes(struct capture *capture)
{
	while (capture_has_unread(capture))
		capture_read_one(capture);
}

void ticks_start(struct ticks *ticks)
{
	discovery_start(&ticks->discovery);
	read_processes(ticks->records->capture);
	const struct table *threads = &ticks->followed.threads;
	for (uint32_t i = 0; i < threads->count; i++) {
		struct followed_thread *thread = table_pointer_at(threads, i);
		if (thread->id.tid == thread->id.pid)
			mappings_read(&thread->process->mappings, ticks->records, thread->id, 0);
		observe_wait(ticks, thread, THREAD_OFF_CPU);
	}
	ticks->last_at = monotonic_ns();
	pace_next(&ticks->pace, ticks->last_at);
}

/* `turns` ticks pass between the thread's polls; 0 for a retry, which is no tick. */
static void poll_thread(struct ticks *ticks, struct followed_thread *thread, uint64_t now,
			uint32_t turns)
{
	thread->presence = activity_poll(&thread->activity, &ticks->scheduler);
	if (thread->presence == THREAD_GONE)
		return;
	ticks->displaces |=
		thread->presence == THREAD_GAVE_WAY || thread->presence == THREAD_DISPLACED;
	/* After a long pause of ours, nothing tells where the time went. */
	if (now - ticks->last_at > 2 * ticks->pace.period + LONGEST_PAUSE) {
		ticks->cpu_time += thread->activity.cpu_time -
				   MIN(thread->activity.cpu_time, thread->account.cpu_time);
		thread->account = (struct account){ .cpu_time = thread->activity.cpu_time };
	}
	const struct usage usage = { .cpu_time = thread->activity.cpu_time,
				     .elapsed = now - MIN(now, thread->polled_at),
				     .period = MAX(turns, 1) * ticks->pace.period,
				     .is_running = turns && thread->presence >= THREAD_OVERSTAYED };
	const struct booking booking = weights_book(&ticks->worth, &thread->account, &usage);
	ticks->cpu_time += booking.used;
	waits_book(thread, booking.used, usage.elapsed);
	if (!thread->hits || thread->awaits_retry)
		thread->gave_way = thread->presence == THREAD_GAVE_WAY;
	thread->hits += booking.weight > 0;
	thread->weight += booking.weight;
	thread->polled_at = now;
	if (thread->presence != THREAD_UNCHANGED)
		thread->ran_at = now;
}

static void poll_threads(struct ticks *ticks, uint64_t now)
{
	const uint32_t polls = ticks->records->waits ? IDLE_POLLS_FOR_WAITS : IDLE_POLLS;
	const uint32_t turns = ticks->idle_count / polls + 1;
	const struct table *threads = &ticks->followed.threads;
	ticks->idle_count = 0;
	ticks->polled.count = 0;
	for (uint32_t i = 0; i < threads->count; i++) {
		struct followed_thread *thread = table_pointer_at(threads, i);
		const bool is_idle = thread->polled_at > thread->ran_at + IDLE_AFTER;
		ticks->idle_count += is_idle;
		if (is_idle && (i + ticks->count) % turns)
			continue;
		poll_thread(ticks, thread, now, is_idle ? turns : 1);
		VECTOR_PUSH(&ticks->polled, thread);
	}
}

static void poll_retries(struct ticks *ticks, uint64_t now)
{
	const struct table *threads = &ticks->followed.threads;
	ticks->polled.count = 0;
	for (uint32_t i = 0; i < threads->count; i++) {
		struct followed_thread *thread = table_pointer_at(threads, i);
		if (!thread->awaits_retry)
			continue;
		poll_thread(ticks, thread, now, 0);
		VECTOR_PUSH(&ticks->polled, thread);
	}
}

static void explain_denial(struct ticks *ticks, const struct followed_thread *thread)
{
	struct proc_stat stat;
	if (ticks->was_denied || !proc_read_stat(ticks->records->proc, thread->id.tid, &stat) ||
	    stat.is_exiting)
		return;
	ticks->was_denied = true;
	log_note("we may not trace %s (%u), so its samples have no place: it is set-uid, is not "
		 "dumpable, or has a debugger",
		 stat.comm, thread->id.tid);
}

static void stop_thread(struct ticks *ticks, struct followed_thread *thread)
{
	thread->awaits_retry = false;
	const struct registers *in_call = tracer_registers_in_call(&ticks->tracer, thread->id.tid);
	if (in_call) {
		put_at(ticks, thread, in_call);
		return;
	}
	const int errnum = tracer_seize(&ticks->tracer, thread->id.pid, thread->id.tid);
	if (!errnum && thread->presence == THREAD_ON_CPU)
		VECTOR_PUSH(&ticks->awaited.ids, thread->id.tid);
	/* Once may be a thread that an exec is replacing. */
	if (errnum == EPERM && thread->was_denied)
		explain_denial(ticks, thread);
	thread->was_denied = errnum == EPERM;
	if (errnum)
		put_without_place(ticks, thread);
}

static void stop_threads(struct ticks *ticks)
{
	ticks->awaited.ids.count = 0;
	/* Those on other CPUs move on while we work. */
	for (enum presence kind = THREAD_ON_CPU; presence_is_running(kind); kind--) {
		VECTOR_FOR_EACH (thread, &ticks->polled) {
			if ((*thread)->presence == kind && (*thread)->hits)
				stop_thread(ticks, *thread);
		}
	}
	const uint64_t until = monotonic_ns() + SPINNING_TIME;
	do
		tracer_serve(&ticks->tracer);
	while (ticks->awaited.ids.count && monotonic_ns() < until);
}

static void follow_up(struct ticks *ticks, struct followed_thread *thread)
{
	followed_record_birth(&ticks->followed, thread);
	if (thread->presence == THREAD_OVERSTAYED && thread->hits)
		retry_soon(ticks, thread);
	else if (thread->awaits_retry && !presence_is_running(thread->presence))
		drop_hits(thread);
	observe_wait(ticks, thread, thread->presence);
	if (thread->presence != THREAD_GONE)
		return;
	if (thread->hits)
		put_without_place(ticks, thread);
	followed_remove(&ticks->followed, thread);
}

uint64_t ticks_due(const struct ticks *ticks)
{
	const bool is_on = ticks->pace.due != UINT64_MAX;
	return is_on && ticks->retry_at ? MIN(ticks->retry_at, ticks->pace.due) : ticks->pace.due;
}

void ticks_take(struct ticks *ticks, bool has_slept)
{
	const uint64_t now = monotonic_ns();
	const bool is_tick = now >= ticks->pace.due;
	ticks->retry_at = 0;
	if (is_tick)
		pace_next(&ticks->pace, now);
	if (capture_pressure(ticks->records->capture) != PRESSURE_STOP) {
		scheduler_begin_tick(&ticks->scheduler, has_slept);
		if (is_tick) {
			discovery_poll(&ticks->discovery, now);
			poll_threads(ticks, now);
		} else {
			poll_retries(ticks, now);
		}
		stop_threads(ticks);
		VECTOR_FOR_EACH (thread, &ticks->polled)
			follow_up(ticks, *thread);
		read_processes(ticks->records->capture);
		ticks->last_at = now;
		ticks->count += is_tick;
	}
	if (ticks->displaces)
		pace_put_off(&ticks->pace, monotonic_ns() - now);
	ticks->displaces = false;
}
