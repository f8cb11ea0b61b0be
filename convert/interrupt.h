/*
 * interrupt: Ctrl-C reaches both ends of a pipe, and so does the SIGTERM of timeout or systemd.
 * The recorder then finishes its stream, so the converter must live to read it.
 */
#ifndef CONVERT_INTERRUPT_H
#define CONVERT_INTERRUPT_H

/* Lets pass SIGHUP, SIGQUIT, and the first SIGINT or SIGTERM; a second ends the program. */
void interrupt_read_on(void);

#endif
