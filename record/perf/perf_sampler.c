#include "record/perf/perf_sampler.h"

#include <errno.h>

#include "libutil/os/io.h"
#include "record/perf/attach.h"
#include "record/perf/events/tracefs.h"
#include "record/perf/kernel/open_errors.h"

/* Only a machine that loses mapping records without end needs longer. */
#define READING_TIME (30 * NS_PER_S)
#define LAST_READING_TIME (100 * NS_PER_MS)

struct perf_sampler {
	struct sampler sampler;
	const struct sampling *sampling;
	struct target *target;
	struct perf_kernel kernel;
	struct event_setup setup;
	struct rings rings;
	struct counters counters;
	struct ring_loop loop;
};

static struct perf_sampler *perf_of(struct sampler *sampler)
{
	return CONTAINER_OF(sampler, struct perf_sampler, sampler);
}

/* Where ptrace is denied, the command is held only before its exec. */
static bool starts_at_exec(const struct perf_sampler *perf)
{
	return perf->sampling->target.kind == TARGET_COMMAND && !perf->target->command.is_traced &&
	       !perf->sampling->delay;
}

static struct error *open_on_command(struct perf_sampler *perf)
{
	struct command *command = &perf->target->command;
	if (command->is_traced) {
		TRY(command_await_exec(command));
		capture_add_unread(perf->loop.capture, (uint32_t)command->pid);
	}
	return counters_open(&perf->counters, (struct counter_target){ .id = command->pid },
			     COUNT_ALL | (starts_at_exec(perf) ? COUNT_FROM_EXEC : 0));
}

static struct error *open_on_system(struct perf_sampler *perf)
{
	const struct cgroup *cgroup = &perf->target->cgroup;
	TRY(counters_open(&perf->counters, TARGET_ALL,
			  cgroup->folder ? COUNT_SIDEBAND : COUNT_ALL));
	if (cgroup->folder)
		TRY(counters_open(&perf->counters, (struct counter_target){ cgroup->fd, true },
				  COUNT_SAMPLES));
	/* A thread that waits throughout is never sampled. */
	ring_loop_add_all_processes(&perf->loop, !perf->sampling->off_cpu);
	return NULL;
}

static struct error *open_counters(struct perf_sampler *perf)
{
	if (perf->sampling->target.kind == TARGET_COMMAND)
		return open_on_command(perf);
	if (perf->sampling->target.kind == TARGET_SYSTEM)
		return open_on_system(perf);
	perf->counters.expected_targets = perf->target->running.thread_count;
	return attach_open(&perf->target->running, &perf->loop);
}

static struct error *open_all(struct sampler *self, struct capture *capture)
{
	struct perf_sampler *perf = perf_of(self);
	TRY(event_specs_tracing_data(&perf->setup.specs, perf->setup.system->sys, &self->tracing));
	TRY(rings_init(&perf->rings, &perf->setup));
	TRY(event_setup_list_events(&perf->setup));
	counters_init(&perf->counters, &perf->setup, &perf->rings);
	ring_loop_init(&perf->loop, &perf->counters, &perf->rings, capture, signals_fd());
	if (event_setup_samples_kernel(&perf->setup))
		capture_kernel(capture);
	TRY(open_counters(perf));
	TRY(counters_open(&perf->counters, TARGET_ALL, COUNT_BY_CPU));
	if (perf->setup.hears_kernel_symbols)
		capture_bpf_programs(capture);
	capture_hears_all(capture);
	ring_loop_read_processes(&perf->loop, monotonic_ns() + READING_TIME);
	return NULL;
}

/* Asks /proc about the threads that no switch record accounts for. */
static void survey_waits(struct perf_sampler *perf)
{
	CLEANUP(table_deinit) struct table threads;
	table_init(&threads, 0);
	target_list_threads(perf->target, capture_tasks(perf->loop.capture), &threads);
	off_cpu_survey(&perf->loop.off_cpu, &threads);
}

static struct error *start(struct sampler *self, uint64_t time)
{
	struct perf_sampler *perf = perf_of(self);
	const struct command *command = &perf->target->command;
	if (starts_at_exec(perf)) {
		if (perf->sampling->off_cpu)
			off_cpu_start_running(&perf->loop.off_cpu, (uint32_t)command->pid, time);
		return NULL;
	}
	const uint64_t now = monotonic_ns();
	TRY(counters_start(&perf->counters));
	/* A command that we still hold is not waiting for anything of its own. */
	const bool is_held = perf->sampling->target.kind == TARGET_COMMAND && !command->is_released;
	if (perf->sampling->off_cpu && !is_held) {
		perf->loop.off_cpu.unknown_since = now;
		survey_waits(perf);
	}
	return NULL;
}

static bool await_records(struct sampler *self, uint64_t deadline)
{
	return ring_loop_wait(&perf_of(self)->loop, deadline);
}

static void poll_rings(struct sampler *self)
{
	ring_loop_poll(&perf_of(self)->loop);
}

static void end_round(struct sampler *self, bool is_exact)
{
	struct ring_loop *loop = &perf_of(self)->loop;
	ring_loop_end_round(loop, is_exact);
	if (loop->off_cpu.unknown_since && !capture_has_unread(loop->capture) &&
	    capture_pressure(loop->capture) == PRESSURE_NONE)
		survey_waits(perf_of(self));
}

static uint64_t stop(struct sampler *self)
{
	struct perf_sampler *perf = perf_of(self);
	counters_stop(&perf->counters);
	const uint64_t time = monotonic_ns();
	ring_loop_read_processes(&perf->loop, time + LAST_READING_TIME);
	pinned_readers_finish(&perf->loop.readers, perf->loop.capture);
	off_cpu_move(&perf->loop.off_cpu);
	ring_loop_end_round(&perf->loop, true);
	return time;
}

static void destroy(struct sampler *self)
{
	struct perf_sampler *perf = perf_of(self);
	ring_loop_deinit(&perf->loop);
	counters_deinit(&perf->counters);
	rings_deinit(&perf->rings);
	event_setup_deinit(&perf->setup);
	buffer_deinit(&self->tracing);
	free(perf);
}

static struct error *check_request(struct perf_sampler *perf, size_t descriptor_limit)
{
	TRY(event_setup_init(&perf->setup, &perf->kernel, perf->sampling));
	const size_t needed =
		counters_descriptors(&perf->setup, MAX(perf->target->running.thread_count, 1));
	perf->sampler.descriptors = needed;
	return needed > descriptor_limit ? open_error_of_descriptors(needed) : NULL;
}

bool perf_sampler_is_denied(const struct system *system)
{
	const struct perf_kernel kernel = perf_kernel_real(system);
	struct perf_event_attr attr = attrs_dummy();
	attr.size = sizeof(attr);
	CLEANUP(closep) const int fd = perf_kernel_open(&kernel, &attr, TARGET_SELF, -1, -1);
	return fd < 0 && errno != EMFILE && errno != ENFILE && errno != ENOMEM;
}

struct error *perf_sampler_create(const struct sampler_request *request, struct sampler **out)
{
	struct perf_sampler *perf = must_calloc(1, sizeof(*perf));
	perf->sampler = (struct sampler){ .open = open_all,
					  .start = start,
					  .wait = await_records,
					  .poll = poll_rings,
					  .end_round = end_round,
					  .stop = stop,
					  .destroy = destroy,
					  .events = &perf->setup.events };
	perf->sampling = request->sampling;
	perf->target = request->target;
	perf->kernel = perf_kernel_real(request->system);
	struct error *err = check_request(perf, request->descriptor_limit);
	if (err)
		destroy(&perf->sampler);
	else
		*out = &perf->sampler;
	return err;
}

struct error *perf_sampler_list_events(const struct system *system, struct buffer *out)
{
	const struct perf_kernel kernel = perf_kernel_real(system);
	return event_setup_list_usable(&kernel, out);
}
