/*
 * error: a failure's cause and its remedy, as a value. NULL is success.
 * Whoever receives an error owns it: pass it up, or destroy it.
 */
#ifndef LIBUTIL_ERROR_H
#define LIBUTIL_ERROR_H

#include "libutil/base.h"

struct error {
	char *message;
	char *advice; /* Or NULL. */
	int errnum;   /* Or 0. */
	int status;   /* The exit status it calls for; 0 for the program's usual one. */
};

NEVER_NULL PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
/* The message ends with the text of `errnum`. */
NEVER_NULL PRINTF_LIKE(2, 3) struct error *error_from_errno(int errnum, const char *format, ...);

/* These change `err` and return it; NULL passes through. */
PRINTF_LIKE(2, 3) struct error *error_advise(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) struct error *error_prefix(struct error *err, const char *format, ...);
struct error *error_with_status(struct error *err, int status);

#ifdef __clang_analyzer__
/* It sees neither NEVER_NULL nor into error.c, and would take failures for successes. */
static inline struct error *error_known_to_exist(struct error *err)
{
	if (!err)
		__builtin_unreachable();
	return err;
}
#define error_new(...) error_known_to_exist(error_new(__VA_ARGS__))
#define error_from_errno(...) error_known_to_exist(error_from_errno(__VA_ARGS__))
#define error_advise(err, ...) ((void)error_new(__VA_ARGS__), (err))
#define error_prefix(err, ...) ((void)error_new(__VA_ARGS__), (err))
#define error_with_status(err, status) ((void)(status), (err))
#endif

/* Keeps the earlier of two outcomes that failed, and destroys the other. */
struct error *error_first(struct error *earlier, struct error *later);

void error_destroy(struct error *err);

static inline void error_destroyp(struct error **err)
{
	error_destroy(*err);
}

/* Destroys an error whose cause the caller has no use for; true if there was none. */
static inline bool succeeded(struct error *err)
{
	const bool ok = !err;
	error_destroy(err);
	return ok;
}

/* As succeeded(), where a failure is taken to mean "not there"; see exit_if_exhausted(). */
static inline bool was_read(struct error *err)
{
	if (err)
		exit_if_exhausted(err->errnum);
	return succeeded(err);
}

#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (failure_)                    \
			return failure_;         \
	} while (0)

#endif
