/* Calls the function that LEAF names, from several depths, so that earlier calls leave traces. */
#include <alloca.h>

#include "spin.h"

void LEAF(long turns);

KEEP void near_caller(long room)
{
	void *untouched = alloca(room);
	__asm__ volatile("" : : "r"(untouched) : "memory");
	LEAF(1000000);
}

KEEP void far_caller(void)
{
	for (long room = 16; room < 3000; room += 16)
		near_caller(room);
}

int main(void)
{
	far_caller();
	return 0;
}
