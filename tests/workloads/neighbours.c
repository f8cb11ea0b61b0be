/* Two functions that lie side by side, and differ so that they are not folded. */
#include "spin.h"

KEEP void first(void)
{
	SPIN(50);
}

KEEP void second(void)
{
	SPIN(51);
}

int main(void)
{
	first();
	second();
	return 0;
}
