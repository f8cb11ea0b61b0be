/* Compiled twice, with -DFIRST and without: two files that each have a static step(). */
#include "spin.h"

void first(void);

#ifdef FIRST
#line 1 "first.c"
static KEEP void step(void)
{
	SPIN(120);
}

void first(void)
{
	step();
}
#else
#line 1 "second.c"
static KEEP void step(void)
{
	SPIN(40);
}

int main(void)
{
	first();
	step();
	return 0;
}
#endif
