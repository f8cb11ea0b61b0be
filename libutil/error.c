#include "libutil/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "libutil/log.h"

#define FORMAT_INTO(text, format)                              \
	do {                                                   \
		va_list arguments;                             \
		va_start(arguments, format);                   \
		if (vasprintf(&(text), format, arguments) < 0) \
			out_of_memory();                       \
		va_end(arguments);                             \
	} while (0)

struct error *(error_new)(const char *format, ...)
{
	struct error *err = must_calloc(1, sizeof(*err));
	FORMAT_INTO(err->message, format);
	return err;
}

struct error *(error_from_errno)(int errnum, const char *format, ...)
{
	CLEANUP(freep) char *what = NULL;
	FORMAT_INTO(what, format);
	struct error *err = error_new("%s: %s", what, strerror(errnum));
	err->errnum = errnum;
	return err;
}

struct error *(error_advise)(struct error *err, const char *format, ...)
{
	if (err) {
		CLEANUP(freep) char *earlier = err->advice;
		FORMAT_INTO(err->advice, format);
	}
	return err;
}

struct error *(error_prefix)(struct error *err, const char *format, ...)
{
	if (err) {
		CLEANUP(freep) char *prefix = NULL;
		CLEANUP(freep) char *message = err->message;
		FORMAT_INTO(prefix, format);
		err->message = must_format("%s: %s", prefix, message);
	}
	return err;
}

struct error *(error_with_status)(struct error *err, int status)
{
	if (err)
		err->status = status;
	return err;
}

struct error *error_first(struct error *earlier, struct error *later)
{
	if (!earlier)
		return later;
	error_destroy(later);
	return earlier;
}

int error_report(const struct error *err)
{
	log_problem("%s", err->message);
	if (err->advice)
		log_problem("%s", err->advice);
	return err->status ? err->status : log_failure_status();
}

void error_destroy(struct error *err)
{
	if (!err)
		return;
	free(err->message);
	free(err->advice);
	free(err);
}
