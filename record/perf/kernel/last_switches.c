#include "record/perf/kernel/last_switches.h"

#include <sys/mman.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/registers.h"
#include "record/perf/kernel/attrs.h"
#include "record/perf/kernel/ring.h"

#define MAX_THREADS 2048
#define TIDY_INTERVAL (2 * NS_PER_S)

struct followed {
	struct perf_event_mmap_page *ring; /* NULL if there is none. */
	bool was_asked;
};

/* A PERF_RECORD_SWITCH of ours, or the sample that comes just before a switch out. */
struct switch_record {
	struct perf_event_header header;
	uint64_t time;
	uint64_t abi;	  /* Only in a sample. */
	uint64_t user_ip; /* Only if there is an ABI. */
};

void last_switches_init(struct last_switches *switches, const struct perf_kernel *kernel,
			bool may_sample_kernel)
{
	*switches = (struct last_switches){ .kernel = kernel,
					    .has_addresses = may_sample_kernel && USER_REGISTERS };
	pthread_mutex_init(&switches->lock, NULL);
	table_init(&switches->threads, sizeof(struct followed));
}

static void unmap(struct perf_event_mmap_page *ring)
{
	if (ring)
		munmap(ring, 2 * (size_t)getpagesize());
}

void last_switches_deinit(struct last_switches *switches)
{
	for (uint32_t i = 0; i < switches->threads.count; i++)
		unmap(((struct followed *)table_value(&switches->threads, i))->ring);
	table_deinit(&switches->threads);
	pthread_mutex_destroy(&switches->lock);
}

/* The mapping keeps the counter alive. */
static struct perf_event_mmap_page *open_ring(const struct last_switches *switches, uint32_t tid)
{
	struct perf_event_attr attr = attrs_dummy();
	attr.disabled = 0;
	attr.context_switch = attr.sample_id_all = attr.write_backward = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	if (switches->has_addresses) {
		attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		attr.exclude_kernel = 0;
		attr.sample_type |= PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = UINT64_C(1) << INSTRUCTION_POINTER;
	}
	const struct counter_target target = { .id = (int)tid };
	CLEANUP(closep) const int fd = perf_kernel_open(switches->kernel, &attr, target, -1, -1);
	void *ring = fd < 0 ? MAP_FAILED :
			      mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	return ring == MAP_FAILED ? NULL : ring;
}

void last_switches_follow(struct last_switches *switches, uint32_t tid)
{
	pthread_mutex_lock(&switches->lock);
	const bool is_new = switches->threads.count < MAX_THREADS &&
			    table_insert(&switches->threads, key_number(tid));
	pthread_mutex_unlock(&switches->lock);
	if (!is_new)
		return;
	struct perf_event_mmap_page *ring = open_ring(switches, tid);
	pthread_mutex_lock(&switches->lock);
	struct followed *thread = table_ensure(&switches->threads, key_number(tid));
	unmap(thread->ring);
	*thread = (struct followed){ ring, true };
	pthread_mutex_unlock(&switches->lock);
}

static struct switch_record next_record(const struct ring *ring, uint64_t *position)
{
	struct switch_record record;
	ring_copy(ring, *position, &record, sizeof(record));
	*position += record.header.size;
	return record;
}

/* The kernel writes backwards, so the head is the newest, and older ones follow it. */
static bool read_newest(struct perf_event_mmap_page *control, struct thread_switch *out)
{
	const size_t page = (size_t)getpagesize();
	const struct ring ring = { .control = control,
				   .data = (const uint8_t *)control + page,
				   .size = page };
	uint64_t position = ring_load_head(&ring);
	struct switch_record newest = next_record(&ring, &position);
	if (newest.header.type == PERF_RECORD_SAMPLE)
		newest = next_record(&ring, &position);
	struct switch_record before = next_record(&ring, &position);
	const bool is_sample = before.header.type == PERF_RECORD_SAMPLE;
	const uint64_t user_ip = is_sample && before.abi ? before.user_ip : 0;
	if (is_sample)
		before = next_record(&ring, &position);
	const unsigned misc = newest.header.misc;
	*out = (struct thread_switch){ newest.time, before.time, misc & PERF_RECORD_MISC_SWITCH_OUT,
				       misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, user_ip };
	return newest.header.type == PERF_RECORD_SWITCH;
}

bool last_switches_get(struct last_switches *switches, uint32_t tid, struct thread_switch *out)
{
	pthread_mutex_lock(&switches->lock);
	struct followed *thread = table_find(&switches->threads, key_number(tid));
	const bool is_known = thread && thread->ring && read_newest(thread->ring, out);
	/* One whose tid has passed to another thread falls silent, and must go. */
	if (is_known && out->time + TIDY_INTERVAL > switches->tidied_at)
		thread->was_asked = true;
	pthread_mutex_unlock(&switches->lock);
	return is_known;
}

void last_switches_tidy(struct last_switches *switches, uint64_t now)
{
	if (now < switches->tidied_at + TIDY_INTERVAL)
		return;
	VECTOR(struct perf_event_mmap_page *) unused = { 0 };
	pthread_mutex_lock(&switches->lock);
	switches->tidied_at = now;
	for (uint32_t i = switches->threads.count; i--;) {
		struct followed *thread = table_value(&switches->threads, i);
		if (thread->was_asked) {
			thread->was_asked = false;
		} else {
			VECTOR_PUSH(&unused, thread->ring);
			table_remove(&switches->threads, *table_key(&switches->threads, i));
		}
	}
	pthread_mutex_unlock(&switches->lock);
	VECTOR_FOR_EACH (ring, &unused)
		unmap(*ring);
	VECTOR_FREE(&unused);
}
