/*
 * names: the function, inlined functions and source line of each location, looked up once.
 * A binary's symbols are read when its first location is named, and not before.
 */
#ifndef CONVERT_MODEL_NAMES_H
#define CONVERT_MODEL_NAMES_H

#include "convert/catalog/build_names.h"
#include "convert/model/model.h"

/* A definition, as one input has it. All that has no name in a binary is one function. */
struct function {
	const struct definition *definition;
	const char *name;    /* The definition's. */
	const char *mangled; /* NULL for what has no name. */
	struct binary *binary;
	bool is_unnamed; /* It is called after its address; see names_shown_function(). */
	bool is_folded;	 /* It stands for several, whose identical code is one copy. */
};

struct frame_name {
	uint32_t function;
	uint32_t line;
	const char *file; /* NULL if not known. */
};

/* From the innermost inlined function to the symbol. Valid until the next lookup. */
struct frame_names {
	const struct frame_name *items;
	size_t count;
};

struct names {
	struct model *model;
	bool with_lines;
	struct table functions; /* struct function, by binary and definition. */
	struct table by_symbol; /* Definitions of what has no file, by binary and raw name. */
	struct table of_symbol; /* Function ids plus one, by a file and its symbol, or none. */
	VECTOR(uint32_t) function_of; /* By location; 0 is "not looked up", else the id plus one. */
	VECTOR(uint32_t) unnamed_of;  /* The same, for names_shown_function(). */
	struct table frames_of;	      /* Where in `frames` a location's lie. */
	VECTOR(struct frame_name) frames;
	struct table builds; /* Pointers, by the binary's index: what its names come from. */
	struct table chosen; /* Location ids plus one, by a location and its caller. */
	struct code_frames scratch;
	bool has_folded;
	bool has_mangled; /* Some name could not be demangled by this build. */
};

void names_init(struct names *names, struct model *model, bool with_lines);
void names_deinit(struct names *names);

/* For a location that has no id. */
struct named_code names_code_at(struct names *names, struct location location);

/* The slow parts of names_function_of() and names_choose(). */
uint32_t names_look_up_function(struct names *names, uint32_t location);
uint32_t names_choose_folded(struct names *names, uint32_t location, uint32_t caller);

static inline uint32_t names_function_of(struct names *names, uint32_t location)
{
	return location < names->function_of.count && names->function_of.items[location] ?
		       names->function_of.items[location] - 1 :
		       names_look_up_function(names, location);
}

struct frame_names names_frames_of(struct names *names, uint32_t location);
/*
 * What people are shown for `function`, which is one of the location's. That is itself, but code
 * with no name is split by the bounds of its functions, which are called like gzip+0x4a30.
 */
uint32_t names_shown_function(struct names *names, uint32_t location, uint32_t function);

/* The function that is shown for a location, and the addresses after it that have the same. */
struct function_extent {
	uint32_t function;
	const struct binary *binary; /* NULL if it holds only the one location. */
	const struct elf_image *image;
	uint64_t start, end;
};

/* Looks `location` up, unless the extent holds it already. An extent starts as all zeros. */
void names_move_extent(struct names *names, struct function_extent *extent,
		       struct location location);

/* The location, with its names put in `given` if it has any, and else with no tag. */
struct location names_give(struct names *names, uint32_t location, struct given *given);

/* Valid until the next lookup, though its strings last. */
static inline const struct function *names_function(const struct names *names, uint32_t id)
{
	return table_value(&names->functions, id);
}

/* The location, or for folded code that of the function which `caller` calls there, if known. */
static inline uint32_t names_choose(struct names *names, uint32_t location, uint32_t caller)
{
	const uint32_t function = names_function_of(names, location);
	return names->has_folded && names_function(names, function)->is_folded ?
		       names_choose_folded(names, location, caller) :
		       location;
}

/* The file that a binary's names come from; NULL if it has none. */
struct build *names_build_of(struct names *names, struct binary *binary);

/* Why addresses in a binary have no name, and what to do. The caller frees it. */
NEVER_NULL char *names_explain_missing(struct names *names, struct binary *binary);

#endif
