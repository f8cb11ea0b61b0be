/*
 * keypress: tells a second Ctrl-C from the first, which sudo and timeout may pass on twice.
 */
#ifndef LIBUTIL_OS_KEYPRESS_H
#define LIBUTIL_OS_KEYPRESS_H

/* For a signal handler: ends the program by this signal, unless it is the first or its echo. */
void keypress_end_if_second(int number);

#endif
