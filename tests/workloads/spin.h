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

/*
 * By CPU time, so that a busy machine does not change the number of samples. A long turn counts
 * as a short one: it was a pause of the virtual machine, which is charged but not sampled.
 */
#define SPIN(ms)                                                                             \
	do {                                                                                 \
		int64_t left_ = (int64_t)(ms)*1000000;                                       \
		for (uint64_t then_ = thread_cpu_ns(), now_; left_ > 0; then_ = now_) {      \
			for (int turn_ = 0; turn_ < 200000; turn_++)                         \
				__asm__ volatile("" : "+r"(turn_));                          \
			now_ = thread_cpu_ns();                                              \
			left_ -= now_ - then_ < 5000000 ? (int64_t)(now_ - then_) : 5000000; \
		}                                                                            \
	} while (0)

#endif
