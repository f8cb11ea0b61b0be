/* Spends a second of CPU time in main > outer > leaf, on any architecture. */
#include <time.h>

static volatile unsigned long counter;

static __attribute__((noinline)) void leaf(void)
{
	for (int i = 0; i < 1000000; i++)
		counter++;
}

static __attribute__((noinline)) void outer(void)
{
	while (clock() < CLOCKS_PER_SEC)
		leaf();
}

int main(void)
{
	outer();
	return counter == 0;
}
