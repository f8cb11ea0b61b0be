#include "libutil/os/keypress.h"

#include <signal.h>
#include <stdatomic.h>

#include "libutil/base.h"

/* Sooner than a person could press it again. */
#define ECHO_MS 50

bool keypress_is_second(void)
{
	static atomic_uint first_ms;
	const unsigned now = (unsigned)(monotonic_ns() / NS_PER_MS) | 1;
	unsigned first = 0;
	return !atomic_compare_exchange_strong(&first_ms, &first, now) &&
	       (int)(now - first) > ECHO_MS;
}

void keypress_end_if_second(int number)
{
	if (!keypress_is_second())
		return;
	signal(number, SIG_DFL);
	raise(number);
}
