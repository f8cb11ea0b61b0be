/* Under --gc-sections the linker drops functions whose debug information then covers hot(). */
#include "spin.h"

#define TEN(x) x x x x x x x x x x

volatile long sink;

static inline __attribute__((always_inline)) void dropped_inlined(long n)
{
	sink += n * sink;
}

/* Two in one section, as gold gives the second its offset there for an address. */
#define DROPPED(name)                                               \
	__attribute__((section(".text.dropped"))) void name(long n) \
	{                                                           \
		TEN(TEN(dropped_inlined(n); dropped_inlined(n);))   \
	}

DROPPED(dropped_first)
DROPPED(dropped_second)

KEEP void hot(void)
{
	SPIN(60); /* hot */
}

int main(void)
{
	hot();
	return 0;
}
