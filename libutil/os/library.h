/*
 * library: loads an optional library when it is first needed, so that other runs do not pay for it.
 * A user lists the functions in a macro, and expands it with LIBRARY_MEMBER in a struct and with
 * LIBRARY_BINDING in the call. A library stays loaded.
 */
#ifndef LIBUTIL_OS_LIBRARY_H
#define LIBUTIL_OS_LIBRARY_H

#include "libutil/error.h"

struct library_binding {
	const char *name;
	void *pointer; /* The address of a function pointer. */
};

#define LIBRARY_MEMBER(table, function) __typeof__(function) *(function);
#define LIBRARY_BINDING(table, function) { #function, &(table)->function },
#define LIBRARY_LOAD(file, FUNCTIONS, table) \
	library_load(file,                   \
		     (const struct library_binding[]){ FUNCTIONS(LIBRARY_BINDING, table){ 0 } })

/* `bindings` ends with one that has no name. It is an error if any function is missing. */
MUST_CHECK struct error *library_load(const char *file, const struct library_binding *bindings);

#endif
