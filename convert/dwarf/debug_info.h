/*
 * debug_info: source lines and inlined functions from one file's DWARF.
 * A function is indexed when an address first falls in it.
 */
#ifndef CONVERT_DWARF_DEBUG_INFO_H
#define CONVERT_DWARF_DEBUG_INFO_H

#include <elfutils/libdw.h>

#include "convert/elf/elf_image.h"

/* A function, and the line in it that was running. Strings last as long as the debug_info. */
struct source_frame {
	const char *name; /* Mangled, if it is in the source language; NULL if not known. */
	const char *file; /* NULL if not known. */
	uint32_t line;
};

struct source_frames {
	VECTOR(struct source_frame) list;
};

struct debug_info;

/* It takes `shared`, dwz's common file, which may be NULL. NULL if the image needs one. */
struct debug_info *debug_info_create(const struct elf_image *image, struct elf_image *shared);
void debug_info_destroy(struct debug_info *info); /* Accepts NULL. */

/*
 * Replaces `out` with the inlined functions at `address`, innermost first, and then the function
 * that they are all in, without its name. Files and lines are read only if `with_lines`,
 * which must be the same in every call.
 */
void debug_info_frames(struct debug_info *info, uint64_t address, bool with_lines,
		       struct source_frames *out);

/* libdw's handle, with the sections that we never read left compressed. NULL if there is none. */
Dwarf *debug_info_open_dwarf(const struct elf_image *image);

#endif
