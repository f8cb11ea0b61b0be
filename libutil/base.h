/*
 * base: small macros, allocation and growable arrays.
 * Allocation never fails: when memory runs out, the program says so and exits.
 */
#ifndef LIBUTIL_BASE_H
#define LIBUTIL_BASE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libutil/libc_gaps.h"

/* clang does not count the cleanup as a use. */
#define CLEANUP(fn) __attribute__((cleanup(fn), unused))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define ALIGN_UP(value, step) (((value) + (step)-1) / (step) * (step))
/* Orders two numbers as qsort() wants. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define SMALLEST_PAGE (4 * KIB)
#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* Bytes that someone else owns. They need not be aligned. */
struct span {
	const uint8_t *data;
	size_t size;
};

/* The name that starts our messages, and the exit status of a failure. */
void program_identify(const char *name, int status);
const char *program_name(void);
int program_failure_status(void);

NEVER_NULL void *must_calloc(size_t count, size_t size);
NEVER_NULL void *must_realloc(void *memory, size_t count, size_t size);
NEVER_NULL char *must_strdup(const char *text);
NEVER_NULL char *must_strndup(const char *text, size_t limit);
NEVER_NULL PRINTF_LIKE(1, 2) char *must_format(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *must_vformat(const char *format, va_list arguments);
__attribute__((noreturn)) void out_of_memory(void);
/* For where a failure is taken to mean "not there": a lack of memory or descriptors means no such
 * thing. */
void exit_if_exhausted(int errnum);

/* In a printf-like function: its text, for the caller to free. */
#define FORMATTED(format)                                       \
	__extension__({                                         \
		va_list arguments_;                             \
		va_start(arguments_, format);                   \
		char *text_ = must_vformat(format, arguments_); \
		va_end(arguments_);                             \
		text_;                                          \
	})

/* For CLEANUP: `variable` is the address of a pointer from malloc(). */
static inline void freep(void *variable)
{
	void *memory;
	memcpy(&memory, variable, sizeof(memory));
	free(memory);
}

/* Yields a CLEANUP variable's pointer and disarms the cleanup. */
#define TAKE(variable)                                    \
	__extension__({                                   \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

/* A growable array; all zeros is an empty one. */
#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

NEVER_NULL void *vector_grow(void *items, size_t *capacity, size_t item_size);
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* Appends a value. Pointers into the vector go stale. */
#define VECTOR_PUSH(vector, ...)                                                             \
	do {                                                                                 \
		if ((vector)->count == (vector)->capacity)                                   \
			(vector)->items = vector_grow((vector)->items, &(vector)->capacity,  \
						      sizeof(__typeof__(*(vector)->items))); \
		(vector)->items[(vector)->count] = __VA_ARGS__;                              \
		(vector)->count++;                                                           \
	} while (0)

/* Room that stays unused costs no memory, and spares the copies of growing step by step. */
#define VECTOR_RESERVE(vector, more)                                                        \
	do {                                                                                \
		if ((vector)->capacity - (vector)->count >= (more))                         \
			break;                                                              \
		(vector)->capacity = MAX((vector)->count + (more), 2 * (vector)->capacity); \
		(vector)->items = must_realloc((vector)->items, (vector)->capacity,         \
					       sizeof(__typeof__(*(vector)->items)));       \
	} while (0)

#define VECTOR_APPEND(vector, from, more)                              \
	do {                                                           \
		VECTOR_RESERVE(vector, more);                          \
		memcpy((vector)->items + (vector)->count, from,        \
		       (more) * sizeof(__typeof__(*(vector)->items))); \
		(vector)->count += (more);                             \
	} while (0)

#define VECTOR_FOR_EACH(item, vector)                              \
	for (__typeof__(*(vector)->items) *item = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare) \
	sort_items((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)

#define VECTOR_FREE(vector)                             \
	do {                                            \
		free((vector)->items);                  \
		memset((vector), 0, sizeof(*(vector))); \
	} while (0)

/* NULL counts as "". */
static inline int compare_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text);
	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* Stops at the largest value, so that a part of a sum never exceeds the whole. */
static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

uint64_t monotonic_ns(void);
uint64_t thread_cpu_ns(void);
/* For names that must differ between runs. It never waits for entropy. */
uint64_t random_u64(void);

#endif
