/*
 * background: starts every thread but the main one. Signals that are sent to the process reach
 * only the main thread, so their handlers run one at a time and interrupt its wait.
 */
#ifndef LIBUTIL_OS_BACKGROUND_H
#define LIBUTIL_OS_BACKGROUND_H

#include <pthread.h>

/* Returns 0 or an error number, as pthread_create() does. */
int background_start(pthread_t *thread, void *(*run)(void *context), void *context);
/* How many threads can run beside the caller. */
size_t background_spare_cpus(void);

#endif
