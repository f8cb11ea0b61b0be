/*
 * keypress: tells a second Ctrl-C from the first, which sudo and timeout may pass on twice.
 */
#ifndef LIBUTIL_OS_KEYPRESS_H
#define LIBUTIL_OS_KEYPRESS_H

#include <stdbool.h>

/* For a signal handler: ends the program by this signal, unless it is the first or its echo. */
void keypress_end_if_second(int number);

/* Its test alone, for a handler that has more to do first. */
bool keypress_is_second(void);

#endif
