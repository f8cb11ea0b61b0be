#include "libutil/base.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static const char *own_name = "kprof";
static int failure_status = EXIT_FAILURE;

void program_identify(const char *name, int status)
{
	own_name = name;
	failure_status = status;
}

const char *program_name(void)
{
	return own_name;
}

int program_failure_status(void)
{
	return failure_status;
}

void out_of_memory(void)
{
	fprintf(stderr, "%s: out of memory\n", program_name());
	quick_exit(program_failure_status());
}

void exit_if_exhausted(int errnum)
{
	if (errnum == ENOMEM)
		out_of_memory();
	if (errnum != EMFILE && errnum != ENFILE)
		return;
	fprintf(stderr, "%s: too many open files; raise ulimit -n\n", program_name());
	quick_exit(program_failure_status());
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *must_calloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *must_strdup(const char *text)
{
	return checked(strdup(text));
}

char *must_strndup(const char *text, size_t limit)
{
	return checked(strndup(text, limit));
}

char *must_vformat(const char *format, va_list arguments)
{
	char *text;
	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
	return FORMATTED(format);
}

void *vector_grow(void *items, size_t *capacity, size_t item_size)
{
	*capacity = MAX(*capacity * 2, 8);
	return must_realloc(items, *capacity, item_size);
}

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	/* qsort() may not be given the NULL of an empty vector. */
	if (count > 1)
		qsort(items, count, size, compare);
}

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

uint64_t thread_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t random_u64(void)
{
	uint64_t value;
	return getrandom(&value, sizeof(value), GRND_NONBLOCK) < 0 ? monotonic_ns() : value;
}
