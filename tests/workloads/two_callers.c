/* Spends its time in one leaf, reached from two callers, and makes one system call 25 times. */
#include <unistd.h>

#include "spin.h"

KEEP static void leaf(int ms)
{
	SPIN(ms);
}

KEEP static void left(void)
{
	leaf(100);
}

KEEP static void right(void)
{
	leaf(50);
}

int main(void)
{
	left();
	right();
	for (int i = 0; i < 25; i++)
		getppid();
	return 0;
}
