#include "record/timer/activity.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "libutil/os/io.h"

/* Later than this, we may have had to wait for the CPU until its thread blocked. */
#define PROMPT (30 * NS_PER_US)

/* From /proc/TID/sched. */
struct details {
	uint64_t last_ran; /* On its CPU's own clock. */
	uint64_t departures;
};

/* An open file also keeps us from taking a new thread for an old one with its tid. */
static bool read_text(struct scheduler *scheduler, uint32_t tid, const char *name, int *kept,
		      char *text, size_t size)
{
	int fd = *kept;
	if (fd < 0) {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s/%u/task/%u/%s", scheduler->proc, tid, tid, name);
		fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	const ssize_t got = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
	text[MAX(got, 0)] = '\0';
	if (fd != *kept && scheduler->descriptors_left) {
		scheduler->descriptors_left--;
		*kept = fd;
	} else if (fd != *kept) {
		close(fd);
	}
	return got > 0;
}

static bool read_counts(struct activity *activity, struct scheduler *scheduler)
{
	char text[80], *rest;
	if (!read_text(scheduler, activity->tid, "schedstat", &activity->counts_fd, text,
		       sizeof(text)))
		return false;
	activity->cpu_time = strtoull(text, &rest, 10);
	rest = strrchr(rest, ' ');
	activity->arrivals = rest ? strtoull(rest, NULL, 10) : 0;
	return true;
}

static bool read_details(struct scheduler *scheduler, uint32_t tid, int *kept, struct details *out)
{
	char text[4 * KIB], *rest;
	if (!read_text(scheduler, tid, "sched", kept, text, sizeof(text)))
		return false;
	/* In milliseconds, with six places. */
	out->last_ran = strtoull(proc_field(text, "se.exec_start"), &rest, 10) * NS_PER_MS;
	out->last_ran += *rest ? strtoull(rest + 1, NULL, 10) : 0;
	out->departures = strtoull(proc_field(text, "nr_switches"), NULL, 10);
	return true;
}

void scheduler_init(struct scheduler *scheduler, const char *proc, size_t descriptors)
{
	*scheduler =
		(struct scheduler){ .proc = proc, .descriptors_left = descriptors, .own_fd = -1 };
	struct activity own;
	struct details details;
	activity_init(&own, (uint32_t)getpid());
	scheduler->tells_all = read_details(scheduler, own.tid, &scheduler->own_fd, &details) &&
			       details.last_ran && read_counts(&own, scheduler) && own.arrivals;
	activity_deinit(&own, scheduler);
}

void scheduler_deinit(struct scheduler *scheduler)
{
	closep(&scheduler->own_fd);
}

void scheduler_begin_tick(struct scheduler *scheduler, uint64_t lateness)
{
	struct details own = { 0 };
	if (scheduler->tells_all && lateness != UINT64_MAX)
		read_details(scheduler, (uint32_t)getpid(), &scheduler->own_fd, &own);
	scheduler->our_arrival = own.last_ran;
	scheduler->was_prompt = lateness < PROMPT;
}

void activity_init(struct activity *activity, uint32_t tid)
{
	*activity = (struct activity){
		.tid = tid, .counts_fd = -1, .details_fd = -1, .may_be_running = true
	};
}

void activity_deinit(struct activity *activity, struct scheduler *scheduler)
{
	scheduler->descriptors_left += (size_t)(activity->counts_fd >= 0) + (activity->details_fd >= 0);
	closep(&activity->counts_fd);
	closep(&activity->details_fd);
}

static enum presence poll_state(struct activity *activity, const struct scheduler *scheduler)
{
	struct proc_stat stat;
	if (!proc_read_stat(scheduler->proc, activity->tid, &stat))
		return THREAD_GONE;
	activity->cpu_time = stat.cpu_ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	const bool was_running = activity->may_be_running;
	activity->may_be_running = stat.state == 'R';
	return stat.state == 'R' ? THREAD_ON_CPU : was_running ? THREAD_OFF_CPU : THREAD_UNCHANGED;
}

static bool was_displaced(const struct activity *activity, const struct scheduler *scheduler,
			  const struct details *details)
{
	/* A switch stamps the thread that leaves and the one that comes with the same time. */
	if (!details->last_ran || details->last_ran != scheduler->our_arrival)
		return false;
	struct proc_stat stat;
	return proc_read_stat(scheduler->proc, activity->tid, &stat) &&
	       (stat.state == 'R' || (scheduler->was_prompt && stat.state == 'S'));
}

enum presence activity_poll(struct activity *activity, struct scheduler *scheduler)
{
	if (!scheduler->tells_all)
		return poll_state(activity, scheduler);
	const uint64_t arrivals = activity->arrivals, cpu_time = activity->cpu_time;
	if (!read_counts(activity, scheduler))
		return THREAD_GONE;
	if (!activity->may_be_running && activity->arrivals == arrivals &&
	    activity->cpu_time == cpu_time)
		return THREAD_UNCHANGED;
	struct details details;
	if (!read_details(scheduler, activity->tid, &activity->details_fd, &details))
		return THREAD_GONE;
	activity->may_be_running =
		(int64_t)(activity->arrivals - details.departures) > activity->miscount;
	if (activity->may_be_running)
		return THREAD_ON_CPU;
	return was_displaced(activity, scheduler, &details) ? THREAD_DISPLACED : THREAD_OFF_CPU;
}

bool activity_has_run(struct activity *activity, struct scheduler *scheduler)
{
	const uint64_t arrivals = activity->arrivals;
	const bool has_run = scheduler->tells_all &&
			     (!read_counts(activity, scheduler) || activity->arrivals != arrivals);
	activity->may_be_running |= has_run;
	return has_run;
}

void activity_calibrate(struct activity *activity, struct scheduler *scheduler)
{
	struct details details;
	if (scheduler->tells_all && read_counts(activity, scheduler) &&
	    read_details(scheduler, activity->tid, &activity->details_fd, &details))
		activity->miscount = (int64_t)(activity->arrivals - details.departures);
}
