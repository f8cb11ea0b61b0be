/*
 * split_units: the DIEs that -gsplit-dwarf leaves in a .dwo file, or that dwp packs into one .dwp.
 * A unit is accepted only if it has its skeleton's id, so any place may be tried.
 */
#ifndef CONVERT_DWARF_SPLIT_UNITS_H
#define CONVERT_DWARF_SPLIT_UNITS_H

#include "convert/dwarf/dwarf_file.h"

/* All zeros is "nowhere". It owns its strings. */
struct split_places {
	VECTOR(char *) packages; /* Paths that a .dwp may have. */
	VECTOR(char *) folders;	 /* Where a relative path may start; each ends in a slash. */
	char *root;		 /* An absolute one is tried below this too. May be NULL. */
	bool packages_sought;
	VECTOR(struct elf_image *) open_packages;
};

void split_places_deinit(struct split_places *places);

/* All zeros is closed. */
struct split_unit {
	Dwarf_Die die;
	struct dwarf_file file;
	struct elf_image *own_image; /* NULL if it is in a package. */
};

/* The name of the file that has the unit's DIEs; NULL if the unit is no skeleton. */
const char *split_unit_name(Dwarf_Die *skeleton);
/* `image` holds the skeleton. False if the unit is nowhere to be found. */
bool split_unit_open(struct split_unit *unit, struct split_places *places,
		     const struct elf_image *image, Dwarf_Die *skeleton);
void split_unit_close(struct split_unit *unit);

#endif
