/*
 * dwarf_file: libdw's handle on sections that we choose. Given a whole file, libdw would
 * decompress what we never read, and take any file that has the name of a linked one.
 */
#ifndef CONVERT_DWARF_DWARF_FILE_H
#define CONVERT_DWARF_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "convert/elf/elf_image.h"

struct dwarf_section {
	const char *name;
	struct span bytes; /* They outlive the file. An empty section is left out. */
};

/* All zeros is closed. */
struct dwarf_file {
	Dwarf *dwarf; /* NULL if libdw refused the sections. */
	Elf *elf;
	uint8_t *section_names;
};

/* `like` gives the class, byte order and CPU. */
struct dwarf_file dwarf_file_open(const struct elf_image *like,
				  const struct dwarf_section *sections, size_t count);
/* With all of the image's sections that its DIEs need. */
struct dwarf_file dwarf_file_open_entries(const struct elf_image *image);
void dwarf_file_close(struct dwarf_file *file);

#endif
