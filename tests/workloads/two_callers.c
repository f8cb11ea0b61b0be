/* Spends its time in one leaf, reached from two callers, and makes one system call 25 times. */
#include <unistd.h>

#include "spin.h"

KEEP static void leaf(int ms)
{
	SPIN(ms);
}

KEEP static void left(void)
{
	leaf(10);
}

KEEP static void right(void)
{
	leaf(5);
}

int main(void)
{
	/* In turns, so that a recorder which stalls still sees both. */
	for (int i = 0; i < 10; i++) {
		left();
		right();
	}
	for (int i = 0; i < 25; i++)
		getppid();
	return 0;
}
