/* Has known callers, hot lines and one stall: asked MILLISECONDS. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static inline __attribute__((always_inline)) void folded_in(int ms)
{
	SPIN(ms); /* inlined */
}

static KEEP void shared(int ms)
{
	SPIN(3 * ms);  /* hot */
	folded_in(ms); /* warm */
}

static KEEP void first(int ms)
{
	shared(ms); /* call */
}

static KEEP void second(int ms)
{
	shared(ms / 3);
}

static KEEP void stall(void)
{
	usleep(150000);
}

static KEEP void doze(void)
{
	usleep(200);
}

int main(int argc, char **argv)
{
	const int ms = atoi(argv[argc - 1]);
	first(ms);
	for (int i = 0; i < 30; i++)
		doze();
	stall();
	second(ms);
	return 0;
}
