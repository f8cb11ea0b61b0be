#include "record/capture/runtimes/python/threads.h"

#include "record/os/proc.h"

#define MAX_KNOWN 16384
/* Of interpreters and thread states together, in one search. */
#define MAX_VISITS 8192
/* A thread that runs no Python is searched for again only after so long for each visit. */
#define REST_PER_VISIT (30 * NS_PER_US)
/* By then, another thread may have the tid. */
#define INNER_TID_LIFE NS_PER_S

/* Where musl and glibc keep the tid in a struct pthread. */
#ifdef __x86_64__
static const uint32_t pthread_tids[] = { 0x30, 0x2d0 };
#else
static const uint32_t pthread_tids[] = { 0x20, 0xd0 };
#endif

struct known_thread {
	uint32_t inner_tid; /* As its own pid namespace has it. */
	uint64_t inner_tid_until;
	uint64_t interpreter; /* If it was the only one. */
	uint64_t state;
	uint64_t rest_until;
};

void python_threads_init(struct python_threads *threads)
{
	table_init(&threads->known, sizeof(struct known_thread));
}

void python_threads_deinit(struct python_threads *threads)
{
	table_deinit(&threads->known);
}

uint64_t python_thread_frame(struct remote *remote, uint64_t state)
{
	const struct python_layout *layout = remote->process.layout;
	const uint64_t frame = remote_u64(remote, state + layout->thread_frame);
	return frame && layout->cframe_previous ? remote_u64(remote, frame + layout->cframe_frame) :
						  frame;
}

/* The state may be gone, or half made, which is no fault of the thread that we want. */
static bool is_running_in(struct remote *remote, uint64_t state, uint32_t inner_tid)
{
	const struct python_layout *layout = remote->process.layout;
	const bool had_failed = remote->has_failed;
	bool is_its =
		layout->thread_tid && remote_u64(remote, state + layout->thread_tid) == inner_tid;
	/* Early releases of 3.11 leave the parent's tid there after a fork. */
	if (!layout->thread_tid || (layout->minor == 11 && remote->tid == remote->process.pid)) {
		const uint64_t pthread = remote_u64(remote, state + layout->thread_pthread);
		for (size_t i = 0; i < ARRAY_SIZE(pthread_tids) && !is_its; i++)
			is_its = remote_u32(remote, pthread + pthread_tids[i]) == inner_tid;
	}
	/* Until a new thread starts, its state bears its creator's ids, but has no frame. */
	is_its = is_its && python_thread_frame(remote, state);
	remote->has_failed = had_failed;
	return is_its;
}

static struct python_states search(struct remote *remote, struct known_thread *thread,
				   uint64_t first, uint64_t now)
{
	const struct python_layout *layout = remote->process.layout;
	struct python_states found = { 0 };
	unsigned visits = 0;
	for (uint64_t interpreter = first;
	     interpreter && found.count < MAX_NESTED_INTERPRETERS && visits++ < MAX_VISITS;
	     interpreter = remote_u64(remote, interpreter + layout->interpreter_next)) {
		uint64_t state = remote_u64(remote, interpreter + layout->interpreter_threads);
		for (; state && visits++ < MAX_VISITS;
		     state = remote_u64(remote, state + layout->thread_next)) {
			if (is_running_in(remote, state, thread->inner_tid)) {
				found.addresses[found.count++] = state;
				break;
			}
		}
	}
	const bool is_alone = found.count && !remote_u64(remote, first + layout->interpreter_next);
	thread->interpreter = is_alone ? first : 0;
	thread->state = found.addresses[0];
	thread->rest_until = found.count ? 0 : now + visits * REST_PER_VISIT;
	return found;
}

struct python_states python_threads_find(struct python_threads *threads, struct remote *remote)
{
	const struct python_process *process = &remote->process;
	const uint64_t first =
		remote_u64(remote, process->runtime + process->layout->runtime_interpreters);
	if (!first)
		return (struct python_states){ 0 };
	if (threads->known.count >= MAX_KNOWN)
		table_clear(&threads->known);
	struct known_thread *thread =
		table_ensure(&threads->known, key_pair(process->serial, remote->tid));
	const uint64_t now = monotonic_ns();
	struct proc_status status;
	if (now > thread->inner_tid_until &&
	    proc_read_status(remote->proc, remote->tid, 0, &status)) {
		thread->inner_tid = status.inner_tid;
		thread->inner_tid_until =
			status.inner_tid == remote->tid ? UINT64_MAX : now + INNER_TID_LIFE;
	}
	if (thread->interpreter == first && is_running_in(remote, thread->state, thread->inner_tid))
		return (struct python_states){ { thread->state }, 1 };
	return now < thread->rest_until ? (struct python_states){ 0 } :
					  search(remote, thread, first, now);
}
