/* Spins in one function until SIGUSR1, and then in another. */
#include <signal.h>

#include "spin.h"

static volatile sig_atomic_t has_changed;

static void change(int number)
{
	has_changed = number;
}

KEEP void first_phase(void)
{
	SPIN(5);
}

KEEP void second_phase(void)
{
	SPIN(6);
}

int main(void)
{
	signal(SIGUSR1, change);
	for (;;)
		(has_changed ? second_phase : first_phase)();
}
