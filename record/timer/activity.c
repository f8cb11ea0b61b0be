#include "record/timer/activity.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"

/* How long a thread runs on once we wake: not at all, or for the rest of a system call. */
#define NO_WAIT (10 * NS_PER_US)
#define SHORT_WAIT (100 * NS_PER_US)
#define PATIENCE 32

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
	activity->ready_time = strtoull(rest, &rest, 10);
	activity->arrivals = strtoull(rest, NULL, 10);
	return true;
}

static bool read_details(struct activity *activity, struct scheduler *scheduler,
			 struct details *out)
{
	char text[4 * KIB], *rest;
	if (!read_text(scheduler, activity->tid, "sched", &activity->details_fd, text,
		       sizeof(text)))
		return false;
	/* In milliseconds, with six places. */
	out->last_ran = strtoull(proc_field(text, "se.exec_start"), &rest, 10) * NS_PER_MS;
	out->last_ran += *rest ? strtoull(rest + 1, NULL, 10) : 0;
	out->departures = strtoull(proc_field(text, "nr_switches"), NULL, 10);
	return true;
}

void scheduler_init(struct scheduler *scheduler, const char *proc, size_t descriptors)
{
	*scheduler = (struct scheduler){ .proc = proc, .descriptors_left = descriptors };
	struct activity *own = &scheduler->own;
	struct details details;
	activity_init(own, (uint32_t)getpid());
	scheduler->tells_all = read_details(own, scheduler, &details) && details.last_ran &&
			       read_counts(own, scheduler) && own->arrivals;
	if (!scheduler->tells_all)
		log_note("this kernel has no /proc/PID/sched or schedstat, so functions that often "
			 "sleep may get more than their share");
}

void scheduler_deinit(struct scheduler *scheduler)
{
	activity_deinit(&scheduler->own, scheduler);
}

void scheduler_before_sleep(struct scheduler *scheduler)
{
	if (scheduler->tells_all)
		read_counts(&scheduler->own, scheduler);
}

void scheduler_begin_tick(struct scheduler *scheduler, bool has_slept)
{
	struct activity *own = &scheduler->own;
	const uint64_t ready_time = own->ready_time;
	struct details details = { 0 };
	if (scheduler->tells_all && has_slept && read_details(own, scheduler, &details))
		read_counts(own, scheduler);
	scheduler->our_arrival = details.last_ran;
	scheduler->our_cpu = (uint32_t)sched_getcpu();
	scheduler->our_wait = own->ready_time - ready_time;
}

void activity_init(struct activity *activity, uint32_t tid)
{
	*activity = (struct activity){
		.tid = tid, .counts_fd = -1, .details_fd = -1, .may_be_running = true
	};
}

void activity_deinit(struct activity *activity, struct scheduler *scheduler)
{
	scheduler->descriptors_left +=
		(size_t)(activity->counts_fd >= 0) + (activity->details_fd >= 0);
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

/*
 * The thread that ran until long after our waking stands where it gave up the CPU, which is no
 * random place. We make do with it only if the kernel never lets us in sooner.
 */
static enum presence judge_late(const struct activity *activity, struct scheduler *scheduler)
{
	if (scheduler->patience) {
		scheduler->patience--;
		return THREAD_OVERSTAYED;
	}
	struct proc_stat stat;
	if (!proc_read_stat(scheduler->proc, activity->tid, &stat) || stat.state != 'R')
		return THREAD_OFF_CPU;
	if (++scheduler->late_count == PATIENCE)
		log_note("the recorder has to wait for a CPU, so samples lean to where threads are "
			 "preempted; leave it a CPU, or lower -F");
	return THREAD_DISPLACED;
}

/*
 * A switch stamps the thread that leaves and the one that comes with the same time. The thread that
 * our waking has preempted need not be the one before us: a third may have had its turn in between.
 */
static enum presence judge_departed(const struct activity *activity, struct scheduler *scheduler,
				    uint64_t last_ran, uint64_t used)
{
	const uint64_t gap = scheduler->our_arrival - last_ran;
	if (!scheduler->our_arrival || gap > scheduler->our_wait)
		return THREAD_OFF_CPU;
	const uint64_t ran_on = scheduler->our_wait - gap;
	struct proc_stat stat = { .state = 'R' };
	/* One that has not used so much came after our waking. */
	if (used < ran_on || (gap && (!proc_read_stat(scheduler->proc, activity->tid, &stat) ||
				      stat.cpu != scheduler->our_cpu)))
		return THREAD_OFF_CPU;
	if (ran_on > SHORT_WAIT)
		return gap ? THREAD_OVERSTAYED : judge_late(activity, scheduler);
	if (stat.state != 'R')
		return THREAD_OVERSTAYED;
	scheduler->patience = PATIENCE;
	return ran_on <= NO_WAIT ? THREAD_DISPLACED : THREAD_GAVE_WAY;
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
	if (!read_details(activity, scheduler, &details))
		return THREAD_GONE;
	const int64_t excess = (int64_t)(activity->arrivals - details.departures);
	/* The kernel now and then fails to count an arrival, which would hide the thread for good.
	 */
	if (details.departures == activity->departures && activity->cpu_time > cpu_time &&
	    details.last_ran != activity->last_ran)
		activity->miscount = excess - 1;
	else if (excess < activity->miscount && !activity_has_run(activity, scheduler))
		activity->miscount = excess;
	activity->departures = details.departures;
	activity->last_ran = details.last_ran;
	activity->may_be_running = excess > activity->miscount;
	return activity->may_be_running ? THREAD_ON_CPU :
					  judge_departed(activity, scheduler, details.last_ran,
							 activity->cpu_time - cpu_time);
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
	    read_details(activity, scheduler, &details))
		activity->miscount = (int64_t)(activity->arrivals - details.departures);
}
