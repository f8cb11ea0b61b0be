#include "convert/interrupt.h"

#include <signal.h>
#include <stddef.h>

#include "libutil/os/keypress.h"

static void let_first_pass(int number)
{
	struct sigaction before;
	if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
		sigaction(number,
			  &(struct sigaction){ .sa_handler = keypress_end_if_second,
					       .sa_flags = SA_RESTART },
			  NULL);
}

void interrupt_read_on(void)
{
	let_first_pass(SIGINT);
	let_first_pass(SIGTERM);
	signal(SIGHUP, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
}
