/* What workloads share: a loop that burns CPU time in the function that names it. */
#ifndef TESTS_WORKLOADS_SPIN_H
#define TESTS_WORKLOADS_SPIN_H

#include <stdint.h>
#include <time.h>

/* Keeps a function whole and under its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline __attribute__((always_inline)) uint64_t thread_cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* By CPU time, so that a busy machine does not change the number of samples. */
#define SPIN(ms)                                                                \
	do {                                                                    \
		const uint64_t end_ = thread_cpu_ns() + (uint64_t)(ms)*1000000; \
		while (thread_cpu_ns() < end_) {                                \
			for (int turn_ = 0; turn_ < 200000; turn_++)            \
				__asm__ volatile("" : "+r"(turn_));             \
		}                                                               \
	} while (0)

#endif
