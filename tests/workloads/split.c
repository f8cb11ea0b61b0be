/*
 * Spends three quarters of its time in one library and a quarter in another, and touches 500 new
 * pages, whose address it prints. With -DBURN=NAME, this file is such a library.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#ifdef BURN
KEEP void BURN(int ms)
{
	SPIN(ms);
}
#else
#define PAGES 500

void burn_much(int ms);
void burn_little(int ms);

KEEP void touch_pages(volatile char *pages, long page_size)
{
	for (long i = 0; i < PAGES; i++)
		pages[i * page_size] = 1;
}

int main(void)
{
	const long page_size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, PAGES * page_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, PAGES * page_size, MADV_NOHUGEPAGE);
	touch_pages(pages, page_size);
	printf("%p\n", (void *)pages);
	for (int turn = 0; turn < 4; turn++) {
		burn_much(75);
		burn_little(25);
	}
	return 0;
}
#endif
