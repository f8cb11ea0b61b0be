#include "libutil/error.h"

struct error *(error_new)(const char *format, ...)
{
	struct error *err = must_calloc(1, sizeof(*err));
	err->message = FORMATTED(format);
	return err;
}

struct error *(error_from_errno)(int errnum, const char *format, ...)
{
	CLEANUP(freep) char *what = FORMATTED(format);
	struct error *err = error_new("%s: %s", what, strerror(errnum));
	err->errnum = errnum;
	return err;
}

struct error *(error_advise)(struct error *err, const char *format, ...)
{
	if (err) {
		CLEANUP(freep) char *earlier = err->advice;
		err->advice = FORMATTED(format);
	}
	return err;
}

struct error *(error_prefix)(struct error *err, const char *format, ...)
{
	if (err) {
		CLEANUP(freep) char *prefix = FORMATTED(format);
		CLEANUP(freep) char *message = err->message;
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

void error_destroy(struct error *err)
{
	if (!err)
		return;
	free(err->message);
	free(err->advice);
	free(err);
}
