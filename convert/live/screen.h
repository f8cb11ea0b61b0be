/*
 * screen: the table of --live on a terminal, and its keys. A thread of its own draws it, so that
 * keys work while the input is quiet, and a stalled terminal does not hold up the recording.
 */
#ifndef CONVERT_LIVE_SCREEN_H
#define CONVERT_LIVE_SCREEN_H

#include "convert/live/top.h"
#include "libutil/error.h"

struct screen_settings {
	int fd;
	bool by_total;
	void (*quit)(void *context); /* Called in the screen's thread. */
	void *context;
};

struct live_screen;

MUST_CHECK struct error *screen_create(struct screen_settings settings, struct live_screen **out);
void screen_destroy(struct live_screen *screen); /* Accepts NULL. */

/* Takes `view`. */
void screen_update(struct live_screen *screen, struct top_view *view);

#endif
