#include "convert/catalog/inlined_names.h"

#include <dwarf.h>

#include "convert/dwarf/die_names.h"
#include "convert/elf/demangle.h"

/* Enough rows to see where in its file a function stands. */
#define MAX_ROWS 256

/* The lines that a function's own statements are on. */
struct extent {
	const char *file; /* NULL until one is known. */
	uint32_t first, last;
};

struct known_copy {
	const struct symbol *symbol;
	size_t next; /* With the same last part, as in `by_last_part`. */
	bool is_measured;
	struct extent extent;
};

void inlined_names_deinit(struct inlined_names *names)
{
	table_deinit(&names->by_last_part);
	VECTOR_FREE(&names->copies);
}

static struct key last_part_key(const char *part)
{
	return key_bytes(part, strcspn(part, "<"), 0);
}

/* A name is left out if it holds types that no DIE can show the inlined function to share. */
static void index_copies(struct inlined_names *names, struct build *build)
{
	names->is_indexed = true;
	table_init(&names->by_last_part, sizeof(size_t));
	struct symtab *symtab = &build_symbols(build)->symtab;
	symtab_arrange(symtab);
	VECTOR_FOR_EACH (symbol, &symtab->symbols) {
		if (!name_is_mangled(symbol->name))
			continue;
		CLEANUP(freep) char *name = name_demangle(symbol->name);
		const char *last = name_last_part(name);
		if (!name_is_rust(symbol->name) ?
			    strchr(name, '<') != NULL :
			    !starts_with(symbol->name, "_R") && strchr(last, '<'))
			continue;
		size_t *head = table_ensure(&names->by_last_part, last_part_key(last));
		VECTOR_PUSH(&names->copies, (struct known_copy){ .symbol = symbol, .next = *head });
		*head = names->copies.count;
	}
}

static void measure(struct debug_info *info, uint64_t start, uint64_t end, size_t depth,
		    struct extent *extent)
{
	struct source_frames frames = { 0 };
	for (int i = 0; i < MAX_ROWS && start < end;
	     i++, start = debug_info_next_line(info, start)) {
		debug_info_frames(info,
				  (struct frame_query){ .address = start, .with_lines = true },
				  &frames);
		if (depth >= frames.list.count)
			continue;
		const struct source_line at = frames.list.items[frames.list.count - 1 - depth].at;
		if (!at.file || !at.line || (extent->file && strcmp(extent->file, at.file) != 0))
			continue;
		*extent = (struct extent){ at.file,
					   extent->file ? MIN(extent->first, at.line) : at.line,
					   MAX(extent->last, at.line) };
	}
	VECTOR_FREE(&frames.list);
}

static bool overlap(const struct extent *a, const struct extent *b)
{
	return a->file && b->file && a->first <= b->last && b->first <= a->last &&
	       strcmp(a->file, b->file) == 0;
}

/* Rust's newer names hold the type arguments, which the copy's DIE must show to be the same. */
static bool is_same_instance(struct debug_info *info, const struct symbol *symbol, const char *name)
{
	if (!starts_with(symbol->name, "_R") || !strchr(name, '<'))
		return true;
	struct source_function copy = debug_info_function(info, symbol->start);
	const char *own = copy.unit ? die_name(&copy.die) : NULL;
	return own && strcmp(own, name) == 0;
}

/* Nothing links the two but their last name and their lines. NULL if not one function has both. */
static const char *copy_by_lines(struct inlined_names *names, struct build *build,
				 struct source_function call, size_t depth)
{
	struct debug_info *info = build->debug_info;
	if (!names->is_indexed)
		index_copies(names, build);
	const char *name = die_name(&call.die);
	const size_t *head = name ? table_find(&names->by_last_part, last_part_key(name)) : NULL;
	if (!head)
		return NULL;
	struct extent own = { 0 };
	for (struct code_range range = { 0 };
	     unit_next_range(&info->units, call.unit, &call.die, &range);)
		measure(info, range.start, range.end, depth, &own);
	const char *found = NULL;
	CLEANUP(freep) char *found_name = NULL;
	for (size_t next = *head; next; next = names->copies.items[next - 1].next) {
		struct known_copy *copy = &names->copies.items[next - 1];
		const struct symbol *symbol = copy->symbol;
		if (!copy->is_measured)
			measure(info, symbol->start, symbol->start + symbol->size, 0,
				&copy->extent);
		copy->is_measured = true;
		if (!overlap(&own, &copy->extent) || !is_same_instance(info, symbol, name))
			continue;
		CLEANUP(freep) char *shown = name_demangle(symbol->name);
		if (found && strcmp(shown, found_name) != 0)
			return NULL;
		found = symbol->name;
		if (!found_name)
			found_name = TAKE(shown);
	}
	return found;
}

/* Folding may have put another function's symbol at the copy's address. */
static const char *copy_by_origin(struct build *build, struct source_function call)
{
	const uint64_t start = debug_info_out_of_line(build->debug_info, call);
	struct elf_symbols *symbols = build_symbols(build);
	const struct symbol *symbol = start ? elf_symbols_find(symbols, start) : NULL;
	return symbol && name_is_mangled(symbol->name) && die_declares(&call.die, symbol->name) ?
		       symbol->name :
		       NULL;
}

char *inlined_names_symbol(struct inlined_names *names, struct build *build,
			   struct source_function call, size_t depth)
{
	const char *copy = die_mangled_name(&call.die);
	if (!copy && die_may_be_mangled(&call.die))
		copy = die_has(&call.die, DW_AT_decl_line) || die_has(&call.die, DW_AT_artificial) ?
			       copy_by_origin(build, call) :
			       copy_by_lines(names, build, call, depth);
	return copy ? must_strdup(copy) : die_full_name(&call.die);
}
