#include "convert/interrupt.h"

#include <signal.h>

#include "libutil/base.h"

/* timeout and sudo pass one signal on twice, sooner than a person could. */
#define SAME_KEYPRESS (50 * NS_PER_MS)

static void on_interrupt(int number)
{
	static _Atomic uint32_t first_ms;
	const uint32_t now_ms = (uint32_t)(monotonic_ns() / NS_PER_MS) | 1;
	if (!first_ms)
		first_ms = now_ms;
	if (now_ms - first_ms < SAME_KEYPRESS / NS_PER_MS)
		return;
	signal(number, SIG_DFL);
	raise(number);
}

static void let_first_pass(int number)
{
	struct sigaction before;
	if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
		sigaction(number,
			  &(struct sigaction){ .sa_handler = on_interrupt, .sa_flags = SA_RESTART },
			  NULL);
}

void interrupt_read_on(void)
{
	let_first_pass(SIGINT);
	let_first_pass(SIGTERM);
	signal(SIGHUP, SIG_IGN);
}
