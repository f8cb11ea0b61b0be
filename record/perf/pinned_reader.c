#include "record/perf/pinned_reader.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libutil/os/background.h"
#include "libutil/os/io.h"
#include "record/capture/runtimes/python/python.h"
#include "record/os/proc.h"
#include "record/perf/sampled_thread.h"

/* The shortest that Linux grants. From 6.12, a shorter slice preempts a longer one. */
#define SLICE (100 * NS_PER_US)
/* Whatever the rate of samples, we take no more than a third of the CPU for long. */
#define SHARE_OF_CPU 3
#define WAKES_A_CHECK 32
#define LONGEST_REST (250 * NS_PER_MS)
#define MAX_WAITING_NOTES (4 * MIB)

struct pinned_reader {
	struct pinned_settings settings;
	pthread_t thread;
	sem_t is_ready;
	pid_t tid; /* 0 if it could not be pinned. */
	atomic_bool should_stop;
	_Atomic uint64_t listens_since;
	pthread_mutex_t lock;
	struct buffer notes;
	/* The rest is the thread's own. */
	uint64_t position;
	uint64_t woke_at_position;
	struct reader_wake wake;
	unsigned wakes;
	uint64_t checked_at;
	uint64_t used; /* Our CPU time until then. */
	struct frame_reader *frames;
};

static bool pin(int cpu)
{
	CLEANUP(freep) cpu_set_t *set = must_calloc(1, CPU_ALLOC_SIZE(cpu + 1));
	CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
	return sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set) == 0;
}

/* True if it may be sure to. */
static bool ask_to_preempt(void)
{
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO,
				  &(struct sched_param){ .sched_priority = 1 }) == 0)
		return true;
	/* The first version of struct sched_attr, which C libraries declare only of late. */
	const struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { .size = sizeof(attr), .nice = getpriority(PRIO_PROCESS, 0), .runtime = SLICE };
	syscall(SYS_sched_setattr, 0, &attr, 0);
	return false;
}

static long count_own_switches(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/*
 * For a thread that has no switch records yet. We have had this CPU since just after the sample.
 * So if the thread is still ready to run, and still belongs here, it was preempted and has not run.
 */
static bool was_displaced_by_us(struct pinned_reader *reader, uint32_t tid, long own_switches)
{
	struct proc_stat stat;
	return proc_read_stat(reader->settings.proc, tid, &stat) && stat.state == 'R' &&
	       stat.cpu == (uint32_t)reader->settings.cpu && count_own_switches() == own_switches;
}

static void put_note(struct pinned_reader *reader, const struct note_record *note)
{
	pthread_mutex_lock(&reader->lock);
	if (reader->notes.size < MAX_WAITING_NOTES)
		note_record_put(&reader->notes, NOTE_PYTHON_STACK, note);
	pthread_mutex_unlock(&reader->lock);
}

static void read_frames(struct pinned_reader *reader, struct sampled_thread sampled)
{
	const struct pinned_settings *settings = &reader->settings;
	struct note_record *note = &sampled.note;
	if (!note->tid || !python_has(settings->python, note->pid))
		return;
	/* taskset, or a change of cpuset, moves even a pinned thread. */
	if (sched_getcpu() != settings->cpu)
		return;
	struct thread_switch before, after;
	if (last_switches_get(settings->switches, note->tid, &before)) {
		if (sampled_thread_stopped_at_once(&sampled, &before) &&
		    python_read(settings->python, &reader->frames, note) &&
		    last_switches_get(settings->switches, note->tid, &after) &&
		    after.time == before.time)
			put_note(reader, note);
		return;
	}
	const long own_switches = count_own_switches();
	const uint64_t now = monotonic_ns();
	if (now <= sampled_thread_deadline(&sampled, reader->wake) &&
	    python_read(settings->python, &reader->frames, note) &&
	    was_displaced_by_us(reader, note->tid, own_switches))
		put_note(reader, note);
	last_switches_follow(settings->switches, note->tid);
}

/*
 * If we were held up, the kernel may be writing over what we see, but a note must bear a sample's
 * very time to be used.
 */
static void read_new_samples(struct pinned_reader *reader)
{
	const struct ring *ring = reader->settings.ring;
	const struct sample_layout *layout = reader->settings.layout;
	const uint64_t head = ring_load_head(ring);
	uint64_t position = reader->position;
	if (head - position > ring->size / 2)
		position =
			MAX(position, atomic_load((_Atomic uint64_t *)&ring->control->data_tail));
	reader->position = head;
	struct sampled_thread sampled = { 0 };
	for (size_t size = 1; size && position < head; position += size) {
		uint8_t start[UINT8_MAX];
		ring_copy(ring, position, start, MAX(layout->head_size, RECORD_HEADER_SIZE));
		size = record_header(start).size;
		struct sample sample;
		if (record_header(start).type != PERF_RECORD_SAMPLE ||
		    !sample_parse(layout, (struct span){ start, layout->head_size }, &sample))
			continue;
		if (sample.where.tid != sampled.note.tid)
			read_frames(reader, sampled);
		sampled_thread_add(&sampled, &sample, record_cpumode(start), reader->wake);
	}
	read_frames(reader, sampled);
}

/* The caller cannot wait on the ring itself, as every sample would now wake it too. */
static void pass_on_watermark(struct pinned_reader *reader)
{
	if (reader->position - reader->woke_at_position < reader->settings.ring->size / 8)
		return;
	reader->woke_at_position = reader->position;
	eventfd_write(reader->settings.wake_fd, 1);
}

/* The signals that come meanwhile count as one. */
static void keep_to_share(struct pinned_reader *reader)
{
	if (++reader->wakes % WAKES_A_CHECK && monotonic_ns() < reader->wake.woke_at + NS_PER_MS)
		return;
	const uint64_t used = thread_cpu_ns();
	const uint64_t due = reader->checked_at + (used - reader->used) * SHARE_OF_CPU;
	const uint64_t now = monotonic_ns();
	if (due > now)
		nanosleep(&(struct timespec){ .tv_nsec = (long)MIN(due - now, LONGEST_REST) },
			  NULL);
	reader->used = used;
	reader->checked_at = MAX(now, due);
}

static void *run(void *context)
{
	struct pinned_reader *reader = context;
	pthread_setname_np(pthread_self(), "kprof-python");
	const bool is_pinned = pin(reader->settings.cpu);
	const bool is_real_time = is_pinned && ask_to_preempt();
	reader->tid = is_pinned ? gettid() : 0;
	sem_post(&reader->is_ready);
	sigset_t wake;
	sigemptyset(&wake);
	sigaddset(&wake, SIGIO);
	while (is_pinned && !atomic_load(&reader->should_stop)) {
		const uint64_t ready_at = is_real_time ? monotonic_ns() : UINT64_MAX;
		sigwaitinfo(&wake, NULL);
		const uint64_t listens_since = atomic_load(&reader->listens_since);
		reader->wake = (struct reader_wake){ MAX(ready_at, listens_since), monotonic_ns() };
		read_new_samples(reader);
		pass_on_watermark(reader);
		keep_to_share(reader);
	}
	return NULL;
}

static void free_reader(struct pinned_reader *reader)
{
	sem_destroy(&reader->is_ready);
	pthread_mutex_destroy(&reader->lock);
	buffer_deinit(&reader->notes);
	frame_reader_destroy(reader->frames);
	free(reader);
}

struct pinned_reader *pinned_reader_create(const struct pinned_settings *settings)
{
	struct pinned_reader *reader = must_calloc(1, sizeof(*reader));
	reader->settings = *settings;
	reader->listens_since = UINT64_MAX;
	reader->position = reader->woke_at_position = ring_load_head(settings->ring);
	sem_init(&reader->is_ready, 0, 0);
	pthread_mutex_init(&reader->lock, NULL);
	if (background_start(&reader->thread, run, reader) == 0) {
		while (sem_wait(&reader->is_ready) < 0)
			continue;
		if (reader->tid)
			return reader;
		pthread_join(reader->thread, NULL);
	}
	free_reader(reader);
	return NULL;
}

void pinned_reader_destroy(struct pinned_reader *reader)
{
	atomic_store(&reader->should_stop, true);
	pthread_kill(reader->thread, SIGIO);
	pthread_join(reader->thread, NULL);
	free_reader(reader);
}

/* A ring's watermark and a counter's wakeup_events are fixed, but this can come at any time. */
void pinned_reader_listen(struct pinned_reader *reader, int counter_fd, bool is_on)
{
	atomic_store(&reader->listens_since, UINT64_MAX);
	if (fcntl(counter_fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, reader->tid }) == 0 &&
	    fcntl(counter_fd, F_SETFL, is_on ? O_ASYNC : 0) == 0 && is_on)
		atomic_store(&reader->listens_since, monotonic_ns());
}

void pinned_reader_take(struct pinned_reader *reader, struct buffer *notes)
{
	pthread_mutex_lock(&reader->lock);
	const struct buffer made = reader->notes;
	reader->notes = *notes;
	pthread_mutex_unlock(&reader->lock);
	*notes = made;
}
