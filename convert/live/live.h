/*
 * live: --live. A sink that ranks the latest samples of one event, and shows them at each tick: on
 * a full screen if it can, and else as a plain table.
 */
#ifndef CONVERT_LIVE_LIVE_H
#define CONVERT_LIVE_LIVE_H

#include <sys/types.h>

#include "convert/profile/sample_sink.h"

#define LIVE_FIRST_TICK (200 * NS_PER_MS)

struct live_settings {
	int fd;
	uint64_t top; /* Rows of a plain table; 0 for all. */
	bool by_total;
	bool weigh_samples;
	pid_t recorder; /* Who started us, and is told when the user quits; or 0. */
};

/* The sink's destroy() puts the terminal back. */
NEVER_NULL struct sample_sink *live_create(struct live_settings settings, struct model *model);

/* Given the time from the recording's start, and returns when the next tick is due. */
uint64_t live_tick(struct sample_sink *sink, uint64_t elapsed);

#endif
