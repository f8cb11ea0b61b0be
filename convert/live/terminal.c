#include "convert/live/terminal.h"

#ifdef HAVE_NCURSES

#define NCURSES_NOMACROS
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/keypress.h"
#include "libutil/os/library.h"
#include "libutil/text.h"

#define FOREGROUND_CHECK_MS 200
#define ESCAPE_DELAY_MS 50

#define FUNCTIONS(EACH, table)     \
	EACH(table, newterm)       \
	EACH(table, delscreen)     \
	EACH(table, endwin)        \
	EACH(table, newwin)        \
	EACH(table, resize_term)   \
	EACH(table, wresize)       \
	EACH(table, cbreak)        \
	EACH(table, noecho)        \
	EACH(table, curs_set)      \
	EACH(table, keypad)        \
	EACH(table, nodelay)       \
	EACH(table, set_escdelay)  \
	EACH(table, def_prog_mode) \
	EACH(table, tigetstr)      \
	EACH(table, wgetch)        \
	EACH(table, werase)        \
	EACH(table, wmove)         \
	EACH(table, wattrset)      \
	EACH(table, waddstr)       \
	EACH(table, getmaxx)       \
	EACH(table, getmaxy)       \
	EACH(table, clearok)       \
	EACH(table, wrefresh)

static const int signals[] = { SIGWINCH, SIGTSTP, SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
			       SIGUSR2,	 SIGALRM, SIGXCPU, SIGSEGV, SIGABRT, SIGFPE,  SIGILL };

/* Signal handlers need it, so it is not passed around. */
static struct {
	FUNCTIONS(LIBRARY_MEMBER, )
	SCREEN *screen;
	WINDOW *window;
	FILE *out, *in;
	int fd, wake_fd;
	int messages_fd, stderr_fd; /* -1 unless messages are held. */
	struct termios before;
	struct buffer leaving; /* What ends the full screen. */
	struct sigaction earlier[NSIG];
	atomic_bool is_shown, wants_stop;
} tty;

static void put_back(void)
{
	if (!atomic_exchange(&tty.is_shown, false))
		return;
	tcsetattr(tty.fd, TCSANOW, &tty.before);
	if (write(tty.fd, tty.leaving.data, tty.leaving.size) < 0)
		return;
}

void terminal_wake(void)
{
	eventfd_write(tty.wake_fd, 1);
}

static void on_signal(int number)
{
	const int errnum = errno;
	if (number == SIGTSTP)
		atomic_store(&tty.wants_stop, true);
	if (number == SIGTSTP || number == SIGWINCH) {
		terminal_wake();
	} else if (tty.earlier[number].sa_handler != keypress_end_if_second ||
		   keypress_is_second()) {
		put_back();
		sigaction(number, &tty.earlier[number], NULL);
		if (tty.earlier[number].sa_handler == keypress_end_if_second)
			signal(number, SIG_DFL);
		raise(number);
	}
	errno = errnum;
}

/* ncurses leaves alone the signals that have a handler. */
static void catch_signals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct sigaction *earlier = &tty.earlier[signals[i]];
		if (sigaction(signals[i], NULL, earlier) == 0 && earlier->sa_handler != SIG_IGN)
			sigaction(signals[i],
				  &(struct sigaction){ .sa_handler = on_signal,
						       .sa_flags = SA_RESTART },
				  NULL);
	}
}

static void release(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &tty.earlier[signals[i]], NULL);
	if (tty.out)
		fclose(tty.out);
	if (tty.in)
		fclose(tty.in);
	buffer_deinit(&tty.leaving);
}

static void hold_messages(void)
{
	tty.stderr_fd = tty.messages_fd = -1;
	if (!isatty(STDERR_FILENO) || !succeeded(io_open_temporary(&tty.messages_fd)))
		return;
	tty.stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (tty.stderr_fd >= 0)
		dup2(tty.messages_fd, STDERR_FILENO);
}

static void print_messages(void)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	flockfile(stderr);
	if (tty.stderr_fd >= 0 && dup2(tty.stderr_fd, STDERR_FILENO) >= 0 &&
	    lseek(tty.messages_fd, 0, SEEK_SET) == 0 &&
	    succeeded(io_read_all(tty.messages_fd, "messages", SIZE_MAX / 2, &text)))
		succeeded(io_write(STDERR_FILENO, "standard error", buffer_span(&text)));
	funlockfile(stderr);
	closep(&tty.stderr_fd);
	closep(&tty.messages_fd);
}

/* Ctrl-Z comes as a key, so that the terminal is back before the shell sees the job stop. */
static void set_modes(void)
{
	tty.cbreak();
	tty.noecho();
	struct termios modes;
	if (tcgetattr(tty.fd, &modes) == 0) {
		modes.c_cc[VSUSP] = _POSIX_VDISABLE;
		tcsetattr(tty.fd, TCSANOW, &modes);
	}
	tty.def_prog_mode();
	tty.curs_set(0);
	tty.set_escdelay(ESCAPE_DELAY_MS);
	tty.keypad(tty.window, true);
	tty.nodelay(tty.window, true);
}

static bool is_in_background(int fd)
{
	const pid_t group = tcgetpgrp(fd);
	return group > 0 && group != getpgrp();
}

struct error *terminal_open(int fd)
{
	const char *type = getenv("TERM");
	if (!type || !*type || strcmp(type, "dumb") == 0)
		return error_new("TERM names no terminal that can be redrawn");
	if (is_in_background(fd))
		return error_new("this job is in the background");
	TRY(LIBRARY_LOAD("libncursesw.so.6", FUNCTIONS, &tty));
	tty.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	tty.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	catch_signals();
	setlocale(LC_CTYPE, "");
	tty.out = fdopen(tty.fd, "w");
	tty.in = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR ?
			 fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r") :
			 fopen("/dev/tty", "re");
	if (tty.wake_fd >= 0 && tty.out && tty.in && tcgetattr(fd, &tty.before) == 0)
		tty.screen = tty.newterm(NULL, tty.out, tty.in);
	if (!tty.screen) {
		release();
		return error_new("ncurses cannot use this terminal of type %s", type);
	}
	static const char *const leaving[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	for (size_t i = 0; i < ARRAY_SIZE(leaving); i++) {
		const char *codes = tty.tigetstr((char *)leaving[i]);
		buffer_put(&tty.leaving, codes, codes ? strcspn(codes, "$") : 0);
	}
	atomic_store(&tty.is_shown, true);
	at_quick_exit(put_back);
	tty.window = tty.newwin(0, 0, 0, 0);
	set_modes();
	hold_messages();
	return NULL;
}

static void leave_screen(void)
{
	if (atomic_load(&tty.is_shown))
		tty.endwin();
	atomic_store(&tty.is_shown, false);
}

void terminal_close(void)
{
	leave_screen();
	tty.delscreen(tty.screen);
	print_messages();
	release();
}

static void suspend(bool with_group)
{
	leave_screen();
	struct sigaction ours;
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_IGN }, &ours);
	if (with_group)
		kill(0, SIGTSTP);
	sigset_t stop, mask;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &stop, &mask);
	raise(SIGTSTP);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	sigaction(SIGTSTP, &ours, NULL);
}

static int translate(int key)
{
	switch (key) {
	case KEY_UP:
		return PRESS_UP;
	case KEY_DOWN:
		return PRESS_DOWN;
	case KEY_LEFT:
	case KEY_BACKSPACE:
		return PRESS_LEFT;
	case KEY_RIGHT:
	case KEY_ENTER:
		return PRESS_RIGHT;
	case KEY_PPAGE:
		return PRESS_PAGE_UP;
	case KEY_NPAGE:
		return PRESS_PAGE_DOWN;
	default:
		return key < PRESS_UP ? key : PRESS_NONE;
	}
}

int terminal_next_key(void)
{
	const bool is_shown = atomic_load(&tty.is_shown);
	const int key = is_shown ? tty.wgetch(tty.window) : ERR;
	if (key > 0 && key == tty.before.c_cc[VSUSP]) {
		suspend(true);
		return PRESS_NONE;
	}
	if (key != ERR)
		return translate(key);
	struct pollfd watched[] = { { tty.wake_fd, POLLIN, 0 },
				    { fileno(tty.in), is_shown ? POLLIN : 0, 0 } };
	poll(watched, ARRAY_SIZE(watched), is_shown ? -1 : FOREGROUND_CHECK_MS);
	eventfd_read(tty.wake_fd, &(eventfd_t){ 0 });
	if (atomic_exchange(&tty.wants_stop, false))
		suspend(false);
	return watched[1].revents & (POLLHUP | POLLERR) ? PRESS_HANG_UP : PRESS_NONE;
}

struct screen_size terminal_clear(void)
{
	struct winsize size;
	if (ioctl(tty.fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
	    (size.ws_row != tty.getmaxy(tty.window) || size.ws_col != tty.getmaxx(tty.window))) {
		tty.resize_term(size.ws_row, size.ws_col);
		tty.wresize(tty.window, size.ws_row, size.ws_col);
		tty.clearok(tty.window, true);
	}
	tty.werase(tty.window);
	return (struct screen_size){ (size_t)tty.getmaxy(tty.window),
				     (size_t)tty.getmaxx(tty.window) };
}

void terminal_put_line(size_t row, enum line_style style, const char *printable)
{
	if (tty.wmove(tty.window, (int)row, 0) == ERR)
		return;
	/* A full line would wrap. */
	const size_t columns = (size_t)tty.getmaxx(tty.window) - 1;
	CLEANUP(freep) char *text =
		must_format("%s%*s", printable, style == LINE_REVERSED ? (int)columns : 0, "");
	for (size_t end = strlen(text); text_width(text) > columns; text[end] = '\0') {
		while ((text[--end] & 0xc0) == 0x80)
			continue;
	}
	tty.wattrset(tty.window, (int)(style == LINE_BOLD     ? A_BOLD :
				       style == LINE_REVERSED ? A_REVERSE :
								A_NORMAL));
	tty.waddstr(tty.window, text);
}

void terminal_show(bool in_full)
{
	if (is_in_background(tty.fd))
		return;
	if (in_full)
		tty.clearok(tty.window, true);
	atomic_store(&tty.is_shown, true);
	tty.wrefresh(tty.window);
}

#endif
