/*
 * Writes `watched` 300 times, calls called() 200 times, closes the bad descriptor 0x7654
 * 100 times and sleeps 5 times. Then it spends the milliseconds in its argument in user space,
 * and as many in system calls.
 */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

volatile long watched = 1;

__attribute__((noinline)) void called(void)
{
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 300; i++)
		watched = i;
	for (int i = 0; i < 200; i++)
		called();
	for (int i = 0; i < 100; i++)
		close(0x7654);
	for (int i = 0; i < 5; i++)
		usleep(2000);
	const long ms = argc > 1 ? atol(argv[1]) : 0;
	SPIN(ms);
	for (const uint64_t end = thread_cpu_ns() + (uint64_t)ms * 1000000; thread_cpu_ns() < end;)
		getppid();
	return 0;
}
