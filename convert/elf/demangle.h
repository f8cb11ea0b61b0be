/*
 * demangle: C++ and Rust names as people read them, without parameter lists, as perf shows them.
 */
#ifndef CONVERT_ELF_DEMANGLE_H
#define CONVERT_ELF_DEMANGLE_H

#include "libutil/base.h"

bool name_is_mangled(const char *name);
/* The caller frees it. A name that is not mangled, or cannot be demangled, comes back as it is. */
NEVER_NULL char *name_demangle(const char *name);

#endif
