/* Stands in for a service: quick requests without end, and now and then a slow one. */
#include <unistd.h>

static volatile unsigned long state;

static __attribute__((noinline)) void handle_request(void)
{
	for (unsigned long i = 0; i < 200000; i++)
		state = state * 31 + i;
}

static __attribute__((noinline)) void rebuild_index(void)
{
	for (unsigned long i = 0; i < 100000000; i++)
		state = state * 33 + i;
}

int main(void)
{
	for (unsigned long request = 1;; request++) {
		usleep(10000);
		handle_request();
		if (request % 50 == 0)
			rebuild_index();
	}
}
