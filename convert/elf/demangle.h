/*
 * demangle: C++ and Rust names as people read them, without parameter lists, as perf shows them.
 */
#ifndef CONVERT_ELF_DEMANGLE_H
#define CONVERT_ELF_DEMANGLE_H

#include "libutil/base.h"

bool name_is_mangled(const char *name);
bool name_is_rust(const char *name);
/* True if it is mangled, and no other function of the program can have it. */
bool name_is_unique(const char *name);
/* The length without what a compiler adds to a mangled name for its clones, such as .cold. */
size_t name_stem_length(const char *name);

/* The caller frees these three. */
/* A name that is not mangled, or cannot be demangled, comes back as it is. */
NEVER_NULL char *name_demangle(const char *name);
/* What follows a C++ function's name, as in "(int) const"; NULL for any other. */
char *name_parameters(const char *name);
/* Both together. Clones, a constructor's variants and the instances of a Rust generic share it. */
NEVER_NULL char *name_signature(const char *name);

/* Of a demangled name, the function's own part, without its scopes. */
NEVER_NULL const char *name_last_part(const char *name);

#endif
