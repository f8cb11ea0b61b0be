#include "record/perf/rings.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/perf/kernel/attrs.h"
#include "record/perf/kernel/open_errors.h"

#define MAX_TOTAL (1024 * MIB)
#define SHARE_OF_MEMORY 16
#define MAX_DEFAULT (32 * MIB)
#define MIN_DEFAULT (256 * KIB)
/* Room for a few mapping records with the longest path. */
#define MIN_SIZE (16 * KIB)
#define ROUNDS_A_SECOND 10
/* What we reckon with when the rate depends on the program. */
#define GUESSED_RATE 250000

/* When room is short, the kinds share it in these proportions. */
static const size_t shares[RING_KINDS] = {
	[RING_SAMPLES] = 16, [RING_WAIT_STACKS] = 16, [RING_SWITCHES] = 4, [RING_SIDEBAND] = 1
};

static uint64_t bytes_a_second(const struct perf_event_attr *attr)
{
	uint64_t rate = attr->freq ? attr->sample_freq : GUESSED_RATE;
	if (!attr->freq && event_counts_time(&(struct event){ .attr = *attr }))
		rate = NS_PER_S / attr->sample_period;
	else if (!attr->freq)
		rate = MIN(rate, 4 * NS_PER_S / attr->sample_period);
	const uint64_t long_fields =
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_RAW;
	return rate * (64 + (attr->sample_type & long_fields ? 256 : 0) + attr->sample_stack_user);
}

static size_t wanted_size(const struct event_setup *setup, enum ring_kind kind)
{
	if (!event_setup_find(setup, kind))
		return 0;
	if (kind == RING_SIDEBAND)
		return 512 * KIB;
	if (setup->sampling->ring_size)
		return (size_t)setup->sampling->ring_size;
	uint64_t bytes = 0;
	VECTOR_FOR_EACH (source, &setup->sources) {
		if (source->ring == kind)
			bytes += MAX(bytes_a_second(&source->attr) / ROUNDS_A_SECOND,
				     (uint64_t)COPIES_IN_A_RING * source->attr.sample_stack_user);
	}
	size_t size = MIN_DEFAULT;
	while (size < bytes && size < MAX_DEFAULT)
		size *= 2;
	return size;
}

static bool is_needed(const struct event_setup *setup, enum ring_kind kind, int cpu)
{
	VECTOR_FOR_EACH (source, &setup->sources) {
		if (source->ring == kind && event_setup_covers(setup, source, cpu))
			return true;
	}
	return false;
}

static uint64_t total_size(const struct rings *rings, const struct event_setup *setup)
{
	uint64_t total = 0;
	VECTOR_FOR_EACH (cpu, &setup->system->all_cpus) {
		for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
			if (is_needed(setup, kind, *cpu))
				total += rings->sizes[kind] + (size_t)getpagesize();
		}
	}
	return total;
}

static uint64_t default_cap(void)
{
	const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	return MIN(MAX_TOTAL, memory / SHARE_OF_MEMORY);
}

/* What the kernel lets us lock, if none of this user's other programs has rings. */
static uint64_t lock_budget(const struct system *system, uint64_t wanted)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur >= wanted ||
	    system_has_capability(system, CAP_IPC_LOCK) ||
	    system_perf_setting(system, "paranoid", 2) < 0)
		return wanted;
	return limit.rlim_cur +
	       (uint64_t)system_perf_setting(system, "mlock_kb", 516) * KIB * system->cpus.count;
}

/* Halves the kind that is furthest above its share; false if all are as small as can be. */
static bool shrink(struct rings *rings)
{
	const size_t smallest = MAX(MIN_SIZE, (size_t)getpagesize());
	size_t *largest = NULL;
	size_t largest_ratio = 0;
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		const size_t ratio = rings->sizes[kind] / shares[kind];
		if (rings->sizes[kind] > smallest && ratio > largest_ratio) {
			largest = &rings->sizes[kind];
			largest_ratio = ratio;
		}
	}
	if (largest)
		*largest /= 2;
	return largest;
}

static void unmap_all(struct rings *rings)
{
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		VECTOR_FOR_EACH (ring, &rings->kinds[kind]) {
			munmap(ring->control, ring->size + (size_t)getpagesize());
			close(ring->fd);
			VECTOR_FREE(&ring->aliases);
		}
		VECTOR_FREE(&rings->kinds[kind]);
	}
	table_clear(&rings->by_cpu);
}

/* Sets `*is_short` if there is no room for the ring. */
static struct error *map_ring(struct rings *rings, const struct event_setup *setup,
			      enum ring_kind kind, int cpu, bool *is_short)
{
	struct ring ring = { .size = rings->sizes[kind] };
	struct perf_event_attr attr = attrs_dummy();
	attr.watermark = 1;
	attr.wakeup_watermark = kind == RING_SIDEBAND ? 1 : (uint32_t)(ring.size / 8);
	const struct counter_target owner =
		setup->sampling->target.kind == TARGET_SYSTEM ? TARGET_ALL : TARGET_SELF;
	ring.fd = perf_kernel_open(setup->kernel, &attr, owner, cpu, -1);
	/* An offline CPU takes only the counters of tasks. */
	if (ring.fd < 0 && errno == ENODEV)
		ring.fd = perf_kernel_open(setup->kernel, &attr, TARGET_SELF, cpu, -1);
	if (ring.fd < 0) {
		const struct attempt attempt = {
			.attr = &attr, .target = owner, .cpu = cpu, .errnum = errno
		};
		return errno == ENODEV ? NULL : open_error_explain(setup->kernel, &attempt);
	}
	const size_t page = (size_t)getpagesize();
	void *memory = mmap(NULL, page + ring.size, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
	if (memory == MAP_FAILED) {
		const int errnum = errno;
		close(ring.fd);
		*is_short = errnum == EPERM || errnum == ENOMEM;
		return error_from_errno(errnum, "cannot map a ring for CPU %d", cpu);
	}
	ring.control = memory;
	ring.data = (const uint8_t *)memory + page;
	VECTOR_PUSH(&rings->kinds[kind], ring);
	*(int *)table_ensure(&rings->by_cpu, key_pair(kind, (uint64_t)cpu)) = ring.fd;
	return NULL;
}

static struct error *map_all(struct rings *rings, const struct event_setup *setup, bool *is_short)
{
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		VECTOR_FOR_EACH (cpu, &setup->system->all_cpus) {
			if (is_needed(setup, kind, *cpu))
				TRY(map_ring(rings, setup, kind, *cpu, is_short));
		}
	}
	return NULL;
}

static struct error *map_what_fits(struct rings *rings, const struct event_setup *setup)
{
	for (;;) {
		bool is_short = false;
		CLEANUP(error_destroyp) struct error *err = map_all(rings, setup, &is_short);
		if (!is_short)
			return TAKE(err);
		unmap_all(rings);
		if (shrink(rings))
			continue;
		if (err->errnum == ENOMEM)
			return TAKE(err);
		return error_advise(
			error_new(
				"even the smallest rings, %s in all, are over the limit on locked "
				"memory, which this user's other recordings share",
				text_size(total_size(rings, setup)).text),
			"end those, raise ulimit -l or kernel.perf_event_mlock_kb, or grant "
			"CAP_IPC_LOCK");
	}
}

struct error *rings_init(struct rings *rings, struct event_setup *setup)
{
	*rings = (struct rings){ 0 };
	table_init(&rings->by_cpu, sizeof(int));
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++)
		rings->sizes[kind] = wanted_size(setup, kind);
	const uint64_t chosen = setup->sampling->ring_size;
	const uint64_t wanted = total_size(rings, setup);
	const uint64_t budget =
		lock_budget(setup->system, chosen ? wanted : MIN(wanted, default_cap()));
	while (total_size(rings, setup) > budget && shrink(rings))
		continue;
	TRY(map_what_fits(rings, setup));

	const size_t size = rings->sizes[RING_SAMPLES];
	if (size < chosen)
		log_note("rings hold %s, not %s, to stay within the limit on locked memory (ulimit "
			 "-l)",
			 text_size(size).text, text_size(chosen).text);
	log_detail("each CPU has a ring of %s for samples, and one of %s for mappings",
		   text_size(size).text, text_size(rings->sizes[RING_SIDEBAND]).text);
	TRY(event_setup_fit_copies(setup, RING_SAMPLES, size));
	return event_setup_fit_copies(setup, RING_WAIT_STACKS, rings->sizes[RING_WAIT_STACKS]);
}

void rings_deinit(struct rings *rings)
{
	unmap_all(rings);
	table_deinit(&rings->by_cpu);
}

void rings_add_alias(struct rings *rings, int fd, struct id_alias alias)
{
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		VECTOR_FOR_EACH (ring, &rings->kinds[kind]) {
			if (ring->fd == fd)
				VECTOR_PUSH(&ring->aliases, alias);
		}
	}
}

int rings_fd(const struct rings *rings, enum ring_kind kind, int cpu)
{
	const int *fd = table_find(&rings->by_cpu, key_pair(kind, (uint64_t)cpu));
	return fd ? *fd : -1;
}
