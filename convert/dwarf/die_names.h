/*
 * die_names: what a function is called, going by its DIE.
 */
#ifndef CONVERT_DWARF_DIE_NAMES_H
#define CONVERT_DWARF_DIE_NAMES_H

#include <elfutils/libdw.h>

#include "libutil/base.h"

/* These four stand in for libdw's, which go astray in the files of dwz --dwarf-5. */
/* Replaces the DIE with the one that its attribute refers to; false if there is none. */
bool die_follow(Dwarf_Die *die, unsigned name);
/* Its own attribute, or else that of its origin or declaration; NULL if none has it. */
Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *out);
bool die_has(Dwarf_Die *die, unsigned name);
const char *die_name(Dwarf_Die *die);

/* The DIE that an inlined or out-of-line instance is an instance of; any other is its own. */
Dwarf_Die die_origin(Dwarf_Die *die);

/* Its mangled name, or NULL. */
const char *die_mangled_name(Dwarf_Die *die);
/* That, or else its name in the source. NULL if it has neither. */
const char *die_symbol(Dwarf_Die *die);
/*
 * The same, for the caller to free. g++ gives a function that other files cannot call no mangled
 * name, so that one gets its scopes from the DIEs around it.
 */
char *die_full_name(Dwarf_Die *die);

/* True if the symbol is one that the function could have, or that a clone of it could. */
bool die_declares(Dwarf_Die *die, const char *symbol);

/* False if its language does not mangle names. */
bool die_may_be_mangled(Dwarf_Die *die);
/* The DW_LANG_ of the unit that declares it; negative if that does not say. */
int die_language(Dwarf_Die *die);

#endif
