/* libdw joins a skeleton to its unit only where it finds the file itself, and reads no .dwp. */
#include "convert/dwarf/split_units.h"

#include <dwarf.h>

#include "libutil/cursor.h"

/* A package numbers its sections so in both of its versions, though only the later has the last. */
enum { PART_INFO = 1, PART_ABBREV = 3, PART_STRING_OFFSETS = 6, PART_RANGE_LISTS = 8, PART_COUNT };

static const char *const part_names[PART_COUNT] = { [PART_INFO] = ".debug_info.dwo",
						    [PART_ABBREV] = ".debug_abbrev.dwo",
						    [PART_STRING_OFFSETS] =
							    ".debug_str_offsets.dwo",
						    [PART_RANGE_LISTS] = ".debug_rnglists.dwo" };

struct wanted {
	uint64_t id;
	struct span addresses; /* The skeleton's share of these two sections. */
	struct span ranges;
};

void split_places_deinit(struct split_places *places)
{
	VECTOR_FOR_EACH (path, &places->packages)
		free(*path);
	VECTOR_FOR_EACH (path, &places->folders)
		free(*path);
	VECTOR_FOR_EACH (image, &places->open_packages)
		elf_image_destroy(*image);
	VECTOR_FREE(&places->packages);
	VECTOR_FREE(&places->folders);
	VECTOR_FREE(&places->open_packages);
	free(places->root);
}

void split_unit_close(struct split_unit *unit)
{
	dwarf_file_close(&unit->file);
	elf_image_destroy(TAKE(unit->own_image));
}

/* DWARF 5 renumbered what began as GNU's extension. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned gnu,
			       Dwarf_Attribute *out)
{
	return dwarf_attr(die, standard, out) ? out : dwarf_attr(die, gnu, out);
}

const char *split_unit_name(Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

static uint64_t id_of(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	uint64_t id = 0;
	if (dwarf_formudata(dwarf_attr(unit, DW_AT_GNU_dwo_id, &attribute), &id) != 0)
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

static struct span section_from(const struct elf_image *image, const char *name,
				Dwarf_Attribute *base)
{
	Dwarf_Word offset = 0;
	dwarf_formudata(base, &offset);
	struct cursor c = cursor_over(elf_image_debug_bytes(image, name), false);
	cursor_seek(&c, offset);
	return cursor_rest(&c);
}

static bool open_parts(struct split_unit *unit, const struct elf_image *image,
		       const struct span parts[PART_COUNT], const struct wanted *wanted)
{
	const struct dwarf_section sections[] = {
		{ ".debug_info", parts[PART_INFO] },
		{ ".debug_abbrev", parts[PART_ABBREV] },
		{ ".debug_str_offsets", parts[PART_STRING_OFFSETS] },
		{ ".debug_rnglists", parts[PART_RANGE_LISTS] },
		{ ".debug_str", elf_image_debug_bytes(image, ".debug_str.dwo") },
		{ ".debug_addr", wanted->addresses },
		{ ".debug_ranges", wanted->ranges },
	};
	unit->file = dwarf_file_open(image, sections, ARRAY_SIZE(sections));
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(unit->file.dwarf, cu, &cu, NULL, NULL, &unit->die, NULL) == 0;) {
		if (unit->die.addr && id_of(&unit->die) == wanted->id)
			return true;
	}
	dwarf_file_close(&unit->file);
	return false;
}

/* The unit's row in a package's index, from 1; 0 if it has none. Leaves `c` after the hash table.
 */
static uint32_t find_row(struct cursor *c, uint32_t slots, uint64_t id)
{
	struct cursor ids = cursor_over(cursor_array(c, slots, sizeof(uint64_t)), c->swapped);
	struct cursor rows = cursor_over(cursor_array(c, slots, sizeof(uint32_t)), c->swapped);
	uint64_t slot = id;
	for (uint32_t tries = 0; tries < slots; tries++, slot += id >> 32 | 1) {
		cursor_seek(&ids, (slot & (slots - 1)) * sizeof(uint64_t));
		cursor_seek(&rows, (slot & (slots - 1)) * sizeof(uint32_t));
		const uint32_t row = cursor_u32(&rows);
		if (!row || cursor_u64(&ids) == id)
			return row;
	}
	return 0;
}

static bool open_in_package(struct split_unit *unit, const struct elf_image *package,
			    const struct wanted *wanted)
{
	struct cursor c = cursor_over(elf_image_debug_bytes(package, ".debug_cu_index"),
				      elf_image_is_swapped(package));
	cursor_skip(&c, sizeof(uint32_t)); /* The version. */
	const uint32_t columns = cursor_u32(&c), units = cursor_u32(&c), slots = cursor_u32(&c);
	const uint32_t row = find_row(&c, slots, wanted->id);
	struct cursor offsets = c, sizes = c;
	cursor_array(&offsets, (uint64_t)row * columns, sizeof(uint32_t));
	cursor_array(&sizes, ((uint64_t)units + row) * columns, sizeof(uint32_t));
	struct span parts[PART_COUNT] = { 0 };
	for (uint32_t i = 0; row && i < columns && !c.overrun; i++) {
		const uint32_t part = cursor_u32(&c), offset = cursor_u32(&offsets),
			       size = cursor_u32(&sizes);
		if (part >= PART_COUNT || !part_names[part])
			continue;
		struct cursor section =
			cursor_over(elf_image_debug_bytes(package, part_names[part]), false);
		cursor_seek(&section, offset);
		parts[part] = cursor_bytes(&section, size);
	}
	return row && open_parts(unit, package, parts, wanted);
}

static bool open_in_packages(struct split_unit *unit, struct split_places *places,
			     const struct wanted *wanted)
{
	for (size_t i = 0; !places->packages_sought && i < places->packages.count; i++) {
		struct elf_image *package = elf_image_try(places->packages.items[i]);
		if (package)
			VECTOR_PUSH(&places->open_packages, package);
	}
	places->packages_sought = true;
	VECTOR_FOR_EACH (package, &places->open_packages) {
		if (open_in_package(unit, *package, wanted))
			return true;
	}
	return false;
}

/* Takes `path`. */
static bool open_in_file(struct split_unit *unit, char *path, const struct wanted *wanted)
{
	CLEANUP(elf_image_destroyp) struct elf_image *image = elf_image_try(path);
	free(path);
	if (!image)
		return false;
	struct span parts[PART_COUNT] = { 0 };
	for (size_t part = PART_ABBREV; part < PART_COUNT; part++) {
		if (part_names[part])
			parts[part] = elf_image_debug_bytes(image, part_names[part]);
	}
	/* gcc gives each type unit a section of that same name. */
	for (Elf_Scn *scn = NULL;
	     (scn = elf_image_next_debug_section(image, part_names[PART_INFO], scn));) {
		parts[PART_INFO] = elf_image_contents(image, scn);
		if (open_parts(unit, image, parts, wanted)) {
			unit->own_image = TAKE(image);
			return true;
		}
	}
	return false;
}

static bool open_in_files(struct split_unit *unit, const struct split_places *places,
			  Dwarf_Die *skeleton, const struct wanted *wanted)
{
	Dwarf_Attribute attribute;
	const char *name = split_unit_name(skeleton);
	const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	CLEANUP(freep) char *path = *name == '/' || !built_in ?
					    must_strdup(name) :
					    must_format("%s/%s", built_in, name);
	if (open_in_file(unit, must_strdup(path), wanted) ||
	    (places->root && open_in_file(unit, must_format("%s/%s", places->root, path), wanted)))
		return true;
	/* The build folder may have been moved, or mapped to another name. */
	const char *const endings[] = { path, name, basename(name) };
	VECTOR_FOR_EACH (folder, &places->folders) {
		for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
			if (open_in_file(unit, must_format("%s%s", *folder, endings[i]), wanted))
				return true;
		}
	}
	return false;
}

bool split_unit_open(struct split_unit *unit, struct split_places *places,
		     const struct elf_image *image, Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	struct wanted wanted = { .id = id_of(skeleton) };
	wanted.addresses =
		section_from(image, ".debug_addr",
			     either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
	wanted.ranges = section_from(image, ".debug_ranges",
				     dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));
	return open_in_packages(unit, places, &wanted) ||
	       open_in_files(unit, places, skeleton, &wanted);
}
