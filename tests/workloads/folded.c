/* Two functions with identical code, of which one runs; and a function with an alias. */
#include "spin.h"

#ifndef LINKAGE
#define LINKAGE
#endif

KEEP LINKAGE void idle(long ms)
{
	SPIN(ms);
}

KEEP LINKAGE void runs(long ms)
{
	SPIN(ms); /* runs */
}

KEEP void real_work(void)
{
	SPIN(50);
}

#ifndef NO_ALIASES
void wk(void) __attribute__((weak, alias("real_work")));
void also(void) __attribute__((alias("real_work")));
#endif

int main(int argc, char **argv)
{
	void (*volatile through)(long) = runs;
	if (argc > 9)
		idle(argc);
	runs(argc * 50);
	through(50);
	real_work();
	return !argv;
}
