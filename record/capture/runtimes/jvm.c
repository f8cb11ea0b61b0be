/*
 * Under --jit, asks the target's JVMs for their perf maps, which perf_map.c then reads. A map lists
 * the code of one moment, so we ask again and again: often while much is compiled, and at the end.
 */
#include "libutil/os/log.h"
#include "record/capture/runtimes/jvm_attach.h"
#include "record/capture/runtimes/runtime.h"
#include "record/capture/runtimes/switches.h"
#include "record/os/proc.h"

#define SHORTEST_INTERVAL (500 * NS_PER_MS)
#define LONGEST_INTERVAL (10 * NS_PER_S)
#define LAST_WAIT_MS 3000

struct followed {
	struct jvm jvm;
	uint64_t due;
	uint64_t interval;
	bool has_answered;
};

struct jvms {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table by_pid;
};

static struct jvms *jvms_of(const struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct jvms, runtime);
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	struct jvms *jvms = jvms_of(self);
	const struct key key = key_number(code->mmap->pid);
	/* A JVM that has only just begun has nothing to tell, and is about to listen by itself. */
	const bool is_new = code->born || switches_are_set();
	struct followed followed = { .due = is_new ? code->time + SHORTEST_INTERVAL : 0,
				     .interval = SHORTEST_INTERVAL };
	if (starts_with(basename(code->mmap->path), "libjvm.so") &&
	    table_find(&jvms->host->asked, key) && !table_find(&jvms->by_pid, key) &&
	    jvm_init(&followed.jvm, jvms->host->proc, code->mmap->pid))
		*(struct followed *)table_ensure(&jvms->by_pid, key) = followed;
}

static void poll_all(struct runtime *self)
{
	const struct table *all = &jvms_of(self)->by_pid;
	const uint64_t now = monotonic_ns();
	for (uint32_t i = 0; i < all->count; i++) {
		struct followed *followed = table_value(all, i);
		const enum jvm_progress progress =
			now < followed->due ? JVM_PENDING : jvm_request_map(&followed->jvm, 0);
		if (progress == JVM_PENDING)
			continue;
		followed->has_answered |= progress == JVM_ANSWERED;
		followed->due = now + followed->interval;
		followed->interval = MIN(2 * followed->interval, LONGEST_INTERVAL);
	}
}

/* False if the process has exited, or become another program. */
static bool is_still_there(const struct jvm *jvm)
{
	struct proc_stat stat;
	return proc_read_stat(jvm->proc, jvm->pid, &stat) && !proc_has_exited(&stat) &&
	       stat.thread_count > 1;
}

static void ended(struct runtime *self, uint32_t pid)
{
	struct jvms *jvms = jvms_of(self);
	struct followed *followed = table_find(&jvms->by_pid, key_number(pid));
	if (!followed)
		return;
	struct jvm *jvm = &followed->jvm;
	if (is_still_there(jvm) && jvm_request_map(jvm, LAST_WAIT_MS) != JVM_ANSWERED &&
	    !followed->has_answered)
		log_note("cannot ask JVM %u for the names of its methods: %s", pid, jvm->problem);
	jvm_deinit(jvm);
	table_remove(&jvms->by_pid, key_number(pid));
}

static uint64_t polled_until(const struct runtime *self)
{
	return jvms_of(self)->by_pid.count ? monotonic_ns() : UINT64_MAX;
}

static void destroy(struct runtime *self)
{
	table_deinit(&jvms_of(self)->by_pid);
	free(jvms_of(self));
}

struct runtime *jvm_create(const struct runtime_host *host)
{
	if (!host->jit)
		return NULL;
	struct jvms *jvms = must_calloc(1, sizeof(*jvms));
	jvms->runtime = (struct runtime){ .mapped = mapped,
					  .ended = ended,
					  .poll = poll_all,
					  .polled_until = polled_until,
					  .destroy = destroy };
	jvms->host = host;
	table_init(&jvms->by_pid, sizeof(struct followed));
	return &jvms->runtime;
}
