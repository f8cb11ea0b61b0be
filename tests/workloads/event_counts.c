/*
 * Writes `watched` 300 times, calls called() 200 times, closes the bad descriptor 0x7654
 * 100 times and sleeps 5 times. Then it spins for the milliseconds in its argument.
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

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
	while (argc > 1 && clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000))
		called();
	return 0;
}
