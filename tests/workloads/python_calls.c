/* What mixed.py calls through ctypes. Each burns so many nanoseconds of its thread's CPU time. */
#include <stdint.h>
#include <time.h>

void c_left(int64_t ns);
void c_right(int64_t ns);
void c_calls_back(void (*function)(void));

static inline __attribute__((always_inline)) int64_t now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The two differ, so that nothing folds them into one. */
#define BURN(ns, turns)                                               \
	for (const int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + (ns); \
	     now(CLOCK_THREAD_CPUTIME_ID) < end;) {                   \
		for (int turn = 0; turn < (turns); turn++)            \
			__asm__ volatile("");                         \
	}

void c_left(int64_t ns)
{
	BURN(ns, 20000)
}

void c_right(int64_t ns)
{
	BURN(ns, 20001)
}

void c_calls_back(void (*function)(void))
{
	function();
	__asm__ volatile("");
}
