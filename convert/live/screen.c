#include "convert/live/screen.h"

#ifdef HAVE_NCURSES

#include <ctype.h>
#include <stdatomic.h>

#include "convert/live/terminal.h"
#include "libutil/os/background.h"

#define HEAD_ROWS 3
#define FOOT_ROWS 1
#define FIXED_COLUMNS 42
#define LEAST_NAME_WIDTH 20
#define MOST_NAME_WIDTH 100
#define KEY_ESCAPE '\033'
#define KEY_DELETE '\177'

/* A function whose callers are open. */
struct opened {
	uint64_t id;
	char *name;
};

struct live_screen {
	struct screen_settings settings;
	pthread_t thread;
	_Atomic(struct top_view *) fresh;
	atomic_bool is_ending;

	/* The rest is the thread's. */
	struct top_view *view;
	struct top_lines lines;
	VECTOR(struct opened) path;
	bool is_paused;
	size_t cursor, first_shown, page;
	uint64_t selected; /* The function that the cursor follows; 0 keeps it in its row. */
};

static void list_lines(struct live_screen *screen)
{
	if (screen->path.count)
		top_view_callers(screen->view, screen->path.items[screen->path.count - 1].id,
				 &screen->lines);
	else
		top_view_rank(screen->view, screen->settings.by_total, &screen->lines);
	VECTOR_FOR_EACH (line, &screen->lines.list) {
		if (line->id == screen->selected)
			screen->cursor = (size_t)(line - screen->lines.list.items);
	}
	screen->cursor = MIN(screen->cursor, MAX(screen->lines.list.count, 1) - 1);
}

static char *describe_state(const struct live_screen *screen)
{
	const char *paused = screen->is_paused ? " (paused)" : "";
	if (!screen->path.count)
		return must_format("Functions by %s%s",
				   screen->settings.by_total ? "total" : "self", paused);
	return must_format("Callers of %s%s%s", screen->path.items[screen->path.count - 1].name,
			   paused, screen->view->has_stacks ? "" : ": record with -g to see them");
}

static void draw(struct live_screen *screen, bool in_full)
{
	list_lines(screen);
	const struct screen_size size = terminal_clear();
	const size_t page = screen->page =
		MAX(size.rows, HEAD_ROWS + FOOT_ROWS + 1) - HEAD_ROWS - FOOT_ROWS;
	screen->first_shown = MIN(screen->first_shown, screen->cursor);
	if (screen->cursor >= screen->first_shown + page)
		screen->first_shown = screen->cursor + 1 - page;
	const size_t width =
		MIN(MAX(size.columns, FIXED_COLUMNS + LEAST_NAME_WIDTH) - FIXED_COLUMNS,
		    MOST_NAME_WIDTH);
	const unsigned columns = screen->path.count	  ? COLUMNS_TOTAL :
				 screen->view->has_stacks ? COLUMNS_SELF | COLUMNS_TOTAL :
							    COLUMNS_SELF;
	CLEANUP(freep) char *state = describe_state(screen);
	CLEANUP(freep) char *headings = top_format(NULL, columns, width);
	terminal_put_line(0, LINE_BOLD, screen->view->heading);
	terminal_put_line(1, LINE_PLAIN, state);
	terminal_put_line(2, LINE_BOLD, headings);
	for (size_t row = 0, i = screen->first_shown; row < page && i < screen->lines.list.count;
	     row++, i++) {
		CLEANUP(freep) char *line =
			top_format(&screen->lines.list.items[i], columns, width);
		terminal_put_line(HEAD_ROWS + row, i == screen->cursor ? LINE_REVERSED : LINE_PLAIN,
				  line);
	}
	terminal_put_line(HEAD_ROWS + page, LINE_PLAIN,
			  "Up/Down select  Enter callers  Left back  s sort  p pause  q quit");
	terminal_show(in_full);
}

static void move_cursor(struct live_screen *screen, size_t up, size_t down)
{
	const size_t count = screen->lines.list.count;
	if (!count)
		return;
	screen->cursor = MIN(screen->cursor - MIN(up, screen->cursor) + down, count - 1);
	screen->selected = screen->cursor ? screen->lines.list.items[screen->cursor].id : 0;
}

static void open_callers(struct live_screen *screen)
{
	if (!screen->lines.list.count)
		return;
	const struct top_row *line = &screen->lines.list.items[screen->cursor];
	VECTOR_PUSH(&screen->path, (struct opened){ line->id, must_strdup(line->name) });
	screen->cursor = screen->selected = 0;
}

static void close_callers(struct live_screen *screen)
{
	if (!screen->path.count)
		return;
	const struct opened last = screen->path.items[--screen->path.count];
	screen->selected = last.id;
	free(last.name);
}

static void take_key(struct live_screen *screen, int key)
{
	switch (key) {
	case PRESS_UP:
	case 'k':
	case PRESS_PAGE_UP:
		move_cursor(screen, key == PRESS_PAGE_UP ? screen->page : 1, 0);
		break;
	case PRESS_DOWN:
	case 'j':
	case PRESS_PAGE_DOWN:
		move_cursor(screen, 0, key == PRESS_PAGE_DOWN ? screen->page : 1);
		break;
	case PRESS_RIGHT:
	case '\n':
	case 'c':
		open_callers(screen);
		break;
	case PRESS_LEFT:
	case KEY_ESCAPE:
	case KEY_DELETE:
		close_callers(screen);
		break;
	case 's':
		screen->settings.by_total = !screen->settings.by_total && screen->view->has_stacks;
		screen->cursor = screen->selected = 0;
		break;
	case 'p':
	case ' ':
		screen->is_paused = !screen->is_paused;
		break;
	default:
		break;
	}
}

static void *run(void *context)
{
	struct live_screen *screen = context;
	int key = PRESS_NONE;
	while (!atomic_load(&screen->is_ending) && key != 'q' && key != PRESS_HANG_UP) {
		struct top_view *fresh =
			screen->is_paused ? NULL : atomic_exchange(&screen->fresh, NULL);
		if (fresh) {
			top_view_destroy(screen->view);
			screen->view = fresh;
		}
		if (screen->view)
			draw(screen, fresh || key != PRESS_NONE);
		key = terminal_next_key();
		key = isascii(key) ? tolower(key) : key;
		if (screen->view)
			take_key(screen, key);
	}
	terminal_close();
	if (!atomic_load(&screen->is_ending))
		screen->settings.quit(screen->settings.context);
	return NULL;
}

struct error *screen_create(struct screen_settings settings, struct live_screen **out)
{
	TRY(terminal_open(settings.fd));
	CLEANUP(freep) struct live_screen *screen = must_calloc(1, sizeof(*screen));
	screen->settings = settings;
	const int errnum = background_start(&screen->thread, run, screen);
	if (errnum) {
		terminal_close();
		return error_from_errno(errnum, "cannot start a thread");
	}
	*out = TAKE(screen);
	return NULL;
}

void screen_destroy(struct live_screen *screen)
{
	if (!screen)
		return;
	atomic_store(&screen->is_ending, true);
	terminal_wake();
	pthread_join(screen->thread, NULL);
	while (screen->path.count)
		close_callers(screen);
	VECTOR_FREE(&screen->path);
	VECTOR_FREE(&screen->lines.list);
	top_view_destroy(screen->view);
	top_view_destroy(atomic_load(&screen->fresh));
	free(screen);
}

void screen_update(struct live_screen *screen, struct top_view *view)
{
	top_view_destroy(atomic_exchange(&screen->fresh, view));
	terminal_wake();
}

#else

struct error *screen_create(struct screen_settings settings, struct live_screen **out)
{
	(void)settings;
	*out = NULL;
	return error_new("this kprof was built without ncurses");
}

void screen_destroy(struct live_screen *screen)
{
	(void)screen;
}

void screen_update(struct live_screen *screen, struct top_view *view)
{
	(void)screen;
	top_view_destroy(view);
}

#endif
