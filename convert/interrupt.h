/*
 * interrupt: Ctrl-C reaches both ends of a pipe. The recorder then finishes its stream, so the
 * converter must live to read it.
 */
#ifndef CONVERT_INTERRUPT_H
#define CONVERT_INTERRUPT_H

/* From now on the first SIGINT or SIGHUP is let pass, and a second SIGINT ends the program. */
void interrupt_read_on(void);

#endif
