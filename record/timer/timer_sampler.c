#include "record/timer/timer_sampler.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/timer/ticks.h"

#define OWN_DESCRIPTORS 16
#define SWEEP_INTERVAL NS_PER_S
/* Only a thread that waits for a disk or a vfork child needs longer to stop. */
#define PARTING_TIME (250 * NS_PER_MS)
#define SHORTEST_SLICE (100 * NS_PER_US)

struct timer_sampler {
	struct sampler sampler;
	struct target *target;
	struct records records;
	struct ticks ticks;
	uint64_t swept_at;
	bool is_punctual;
	bool defers_stops;
};

static struct timer_sampler *timer_of(struct sampler *sampler)
{
	return CONTAINER_OF(sampler, struct timer_sampler, sampler);
}

static struct error *open_all(struct sampler *self, struct capture *capture)
{
	struct timer_sampler *timer = timer_of(self);
	struct command *command = &timer->target->command;
	timer->records.capture = capture;
	capture_hears_all(capture);
	signals_hear_stops();
	if (command->is_traced)
		TRY(command_await_exec(command));
	/* Else they would lose their tie to the command, and with Yama, be out of our reach. */
	if (timer->target->settings->kind == TARGET_COMMAND && !timer->target->settings->no_inherit)
		command_adopt_orphans(command);
	ticks_init(&timer->ticks, timer->target, self->descriptors - OWN_DESCRIPTORS);
	return NULL;
}

static struct error *start(struct sampler *self, uint64_t time)
{
	timer_of(self)->swept_at = time;
	ticks_start(&timer_of(self)->ticks);
	return NULL;
}

/*
 * A late tick is no random one: it comes with a timer of the target's, or when that has left the
 * CPU. Since Linux 6.12 a thread that asks for short slices gets a CPU at once.
 */
static void become_punctual(void)
{
	prctl(PR_SET_TIMERSLACK, 1L, 0L, 0L, 0L);
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice, deadline, period;
	} attr = { 0 };
	if (syscall(SYS_sched_getattr, 0L, &attr, sizeof(attr), 0L) < 0 ||
	    attr.policy != SCHED_OTHER)
		return;
	attr.slice = SHORTEST_SLICE;
	syscall(SYS_sched_setattr, 0L, &attr, 0L);
}

/* Were Ctrl-Z to stop us while we trace a thread, that one would not get its own signal. */
static void defer_stops(struct timer_sampler *timer, bool should_defer)
{
	sigset_t stops, pending;
	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	if (should_defer != timer->defers_stops)
		pthread_sigmask(should_defer ? SIG_BLOCK : SIG_UNBLOCK, &stops, NULL);
	else if (should_defer && sigpending(&pending) == 0 &&
		 sigandset(&pending, &pending, &stops) == 0 && !sigisemptyset(&pending))
		tracer_let_go(&timer->ticks.tracer);
	timer->defers_stops = should_defer;
}

/* True if a signal may be waiting. */
static bool sleep_for(uint64_t time)
{
	const struct timespec timeout = { .tv_nsec = (long)MIN(time, NS_PER_S - 1) };
	return ppoll(&(struct pollfd){ .fd = signals_fd(), .events = POLLIN }, 1, &timeout, NULL);
}

static bool await_tick(struct sampler *self, uint64_t deadline)
{
	struct timer_sampler *timer = timer_of(self);
	struct ticks *ticks = &timer->ticks;
	/* Only now, so that no other thread of ours inherits it. */
	if (!timer->is_punctual)
		become_punctual();
	timer->is_punctual = true;
	scheduler_before_sleep(&ticks->scheduler);
	const uint64_t now = monotonic_ns(), due = ticks_due(ticks), until = MIN(deadline, due);
	const bool has_signal = sleep_for(until - MIN(until, now));
	if (monotonic_ns() >= due) {
		defer_stops(timer, true);
		ticks_take(ticks, !has_signal && now < until && until == due);
	} else {
		tracer_serve(&ticks->tracer);
	}
	defer_stops(timer, tracer_holds_any(&ticks->tracer));
	return has_signal;
}

static void promise(struct sampler *self)
{
	capture_promise(timer_of(self)->records.capture, monotonic_ns());
}

static void end_round(struct sampler *self, bool is_exact)
{
	(void)is_exact;
	struct timer_sampler *timer = timer_of(self);
	struct ticks *ticks = &timer->ticks;
	struct event_totals *totals = &timer->records.clock->totals;
	/* Of a thread that ends between two ticks, only the samples know. */
	totals->time_enabled = totals->time_running = MAX(ticks->cpu_time, ticks->sampled_time);
	const uint64_t now = monotonic_ns();
	if (ticks->pace.due != UINT64_MAX && now >= timer->swept_at + SWEEP_INTERVAL) {
		discovery_sweep(&ticks->discovery);
		timer->swept_at = now;
	}
}

static uint64_t stop(struct sampler *self)
{
	struct timer_sampler *timer = timer_of(self);
	struct tracer *tracer = &timer->ticks.tracer;
	timer->ticks.pace.due = UINT64_MAX;
	tracer_let_go(tracer);
	const uint64_t until = monotonic_ns() + PARTING_TIME;
	for (tracer_serve(tracer); tracer_holds_any(tracer) && monotonic_ns() < until;
	     tracer_serve(tracer))
		poll(NULL, 0, 1);
	defer_stops(timer, false);
	end_round(self, true);
	promise(self);
	timer->records.capture = NULL;
	return monotonic_ns();
}

static void destroy(struct sampler *self)
{
	struct timer_sampler *timer = timer_of(self);
	ticks_deinit(&timer->ticks);
	records_deinit(&timer->records);
	free(timer);
}

bool timer_sampler_serves(const struct sampling *sampling)
{
	return CPU_IS_SUPPORTED && sampling->target.kind != TARGET_SYSTEM &&
	       !sampling->target.cpus.ranges.count && records_can_serve(sampling);
}

static struct error *check_request(const struct sampler_request *request)
{
	if (!CPU_IS_SUPPORTED)
		return error_advise(error_new("the timer sampler is only for x86-64 and AArch64"),
				    "use --sampler perf");
	if (!timer_sampler_serves(request->sampling))
		return error_advise(
			error_new(
				"the timer sampler samples only cpu-clock, of a command, -p or -t"),
			"other events, -a, -C, -G, -b and -d need --sampler perf");
	const struct running *running = &request->target->running;
	VECTOR_FOR_EACH (task, &running->targets)
		TRY(tracer_check_access(request->system, task->tid ? task->tid : task->pid));
	return running->targets.count ? NULL : tracer_check_access(request->system, 0);
}

struct error *timer_sampler_create(const struct sampler_request *request, struct sampler **out)
{
	TRY(check_request(request));
	struct timer_sampler *timer = must_calloc(1, sizeof(*timer));
	timer->sampler = (struct sampler){
		.open = open_all,
		.start = start,
		.wait = await_tick,
		.poll = promise,
		.end_round = end_round,
		.stop = stop,
		.destroy = destroy,
		.events = &timer->records.events,
		.descriptors = OWN_DESCRIPTORS + MIN(request->descriptor_limit / 4, 4096),
	};
	timer->target = request->target;
	timer->ticks.records = &timer->records;
	pace_init(&timer->ticks.pace, request->sampling);
	struct error *err = records_init(&timer->records, request->system->proc, request->sampling,
					 timer->ticks.pace.period);
	if (err)
		destroy(&timer->sampler);
	else
		*out = &timer->sampler;
	return err;
}
