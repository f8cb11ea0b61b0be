/* Spends its time in a function that is inlined twice over. */
#include "spin.h"

static inline __attribute__((always_inline)) void innermost(void)
{
	SPIN(60);
}

static inline __attribute__((always_inline)) void wrapper(void)
{
	innermost();
}

KEEP void host(void)
{
	wrapper();
}

KEEP int main(void)
{
	host();
	return 0;
}
