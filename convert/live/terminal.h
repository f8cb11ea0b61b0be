/*
 * terminal: a full screen through ncurses, which is loaded on demand. The terminal is put back as
 * it was on Ctrl-Z, on exit, and on any fatal signal that can be caught. Messages are held until
 * then. There is one at a time; one thread at a time may use it, but any may wake it.
 */
#ifndef CONVERT_LIVE_TERMINAL_H
#define CONVERT_LIVE_TERMINAL_H

#include "libutil/error.h"

/* Other keys are their characters. */
enum {
	PRESS_NONE = -1,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HANG_UP
};

enum line_style { LINE_PLAIN, LINE_BOLD, LINE_REVERSED };

struct screen_size {
	size_t rows, columns;
};

/* After a failure the terminal is untouched. */
MUST_CHECK struct error *terminal_open(int fd);
void terminal_close(void);

/* Waits for a key. PRESS_NONE says that it is time to draw again. */
int terminal_next_key(void);
void terminal_wake(void);

struct screen_size terminal_clear(void);
/* What does not fit is cut. */
void terminal_put_line(size_t row, enum line_style style, const char *printable);
/* With `in_full`, it also paints over what other programs may have written. */
void terminal_show(bool in_full);

#endif
