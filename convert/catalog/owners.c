#include "convert/catalog/owners.h"

#include <dwarf.h>

#include "convert/dwarf/die_names.h"
#include "convert/elf/demangle.h"

#define OWNERS_SHOWN 3

void owners_deinit(struct owners *owners)
{
	VECTOR_FOR_EACH (owner, &owners->list)
		free(owner->symbol);
	VECTOR_FREE(&owners->list);
}

struct owner *owners_find(const struct owners *owners, Dwarf_Die *die)
{
	struct owner *found = NULL;
	VECTOR_FOR_EACH (owner, &owners->list) {
		if (!die_declares(die, owner->symbol))
			continue;
		if (found)
			return NULL;
		found = owner;
	}
	return found;
}

struct inquiry {
	struct build *build;
	const struct symbol *best; /* By its spelling and binding alone. */
	const struct symbol *aliases;
	size_t alias_count;
	enum linker linker;
	struct source_function kept; /* The function that DWARF puts at the address. */
};

/* A library has many aliases, which are not worth reading its DWARF for. */
static bool are_a_librarys_aliases(const struct inquiry *inquiry)
{
	const struct symbol *best = inquiry->best;
	bool are_weak = best->rank == SYMBOL_WEAK, has_inner_name = false;
	for (size_t i = 0; i < inquiry->alias_count; i++) {
		are_weak &= inquiry->aliases[i].rank == SYMBOL_WEAK;
		has_inner_name |= symbol_underscores(inquiry->aliases[i].name) > 0;
	}
	const bool is_versioned =
		best->rank != SYMBOL_LOCAL && inquiry->build->symbols.has_versions;
	return !name_is_mangled(best->name) && (are_weak || has_inner_name || is_versioned);
}

static bool is_in_doubt(const struct inquiry *inquiry)
{
	if (!inquiry->alias_count || inquiry->linker != LINKER_OTHER)
		return inquiry->alias_count || inquiry->linker == LINKER_GOLD;
	if (are_a_librarys_aliases(inquiry))
		return false;
	CLEANUP(freep) char *own = name_signature(inquiry->best->name);
	for (size_t i = 0; i < inquiry->alias_count; i++) {
		CLEANUP(freep) char *signature = name_signature(inquiry->aliases[i].name);
		if (!inquiry->aliases[i].is_outdated && strcmp(own, signature) != 0)
			return true;
	}
	return false;
}

/* Without DWARF, only what a name looks like can tell a function from an alias. */
static bool may_be_a_function(const struct inquiry *inquiry, const struct symbol *symbol)
{
	if (name_is_mangled(symbol->name))
		return true;
	return inquiry->linker != LINKER_OTHER && symbol->rank != SYMBOL_WEAK &&
	       !symbol_underscores(symbol->name) && !symbol_underscores(inquiry->best->name);
}

/* True if the symbol is a function of its own, and no mere alias of the one that was kept. */
static bool is_folded(const struct inquiry *inquiry, const struct symbol *symbol)
{
	Dwarf_Die kept = inquiry->kept.die;
	if (!inquiry->kept.unit)
		return may_be_a_function(inquiry, symbol);
	/* Only C and C++ have aliases, and only these names are sure to be in the DWARF. */
	if (name_is_mangled(symbol->name) &&
	    (name_is_rust(symbol->name) || !name_is_unique(symbol->name) ||
	     !die_mangled_name(&kept)))
		return true;
	struct build *build = inquiry->build;
	return build_codeless_function(build, symbol->name).unit ||
	       (build->codeless.is_partial && may_be_a_function(inquiry, symbol));
}

static bool are_twins(const struct symbol *a, const struct symbol *b)
{
	return a->rank == SYMBOL_LOCAL && b->rank == SYMBOL_LOCAL && strcmp(a->name, b->name) == 0;
}

static void add_owner(struct owners *owners, struct table *seen, const char *symbol, bool is_twin)
{
	CLEANUP(freep) char *signature = name_signature(symbol);
	if (table_insert(seen, key_text(signature, 0)) || is_twin)
		VECTOR_PUSH(&owners->list, (struct owner){ .symbol = must_strdup(symbol) });
}

static const struct symbol *symbol_at(const struct inquiry *inquiry, size_t index)
{
	return index ? &inquiry->aliases[index - 1] : inquiry->best;
}

/* The symbol that has the name of one of the functions at the address, or NULL. */
static const struct symbol *symbol_of(const struct inquiry *inquiry, Dwarf_Die *die)
{
	if (die_declares(die, inquiry->best->name))
		return inquiry->best;
	for (size_t i = 0; i < inquiry->alias_count; i++) {
		if (die_declares(die, inquiry->aliases[i].name))
			return &inquiry->aliases[i];
	}
	return NULL;
}

/* gold drops the symbol of a static function that it folds, but leaves its DIE the address. */
static void add_claimants(const struct inquiry *inquiry, struct owners *owners, struct table *seen)
{
	struct source_functions all = { 0 };
	debug_info_all_functions(inquiry->build->debug_info, inquiry->best->start, &all);
	for (size_t i = 0; all.list.count > 1 && i < all.list.count; i++) {
		Dwarf_Die *die = &all.list.items[i].die;
		const struct symbol *symbol = symbol_of(inquiry, die);
		CLEANUP(freep) char *name = symbol ? must_strdup(symbol->name) : die_full_name(die);
		if (name)
			add_owner(owners, seen, name, false);
		struct owner *owner = owners_find(owners, die);
		if (owner && !owner->source.unit)
			owner->source = all.list.items[i];
	}
	VECTOR_FREE(&all.list);
}

static int compare_owners(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;
	return strcmp(a->symbol, b->symbol);
}

/* The name without its type arguments, for the caller to free. */
static char *generic_name(const char *name)
{
	struct buffer generic = { 0 };
	int depth = 0;
	for (const char *at = name; *at; at++) {
		/* Any other bracket holds the type that a Rust method belongs to. */
		const bool opens = *at == '<' && (depth || (at > name && !strchr("< &", at[-1])));
		if (!depth && !opens)
			buffer_put_u8(&generic, (uint8_t)*at);
		depth += opens - (depth && *at == '>' && at[-1] != '-');
	}
	return buffer_text(&generic);
}

static bool are_instances(const struct owners *owners)
{
	if (owners->list.count < 2)
		return false;
	CLEANUP(freep) char *first = name_demangle(owners->list.items[0].symbol);
	CLEANUP(freep) char *generic = generic_name(first);
	for (size_t i = 1; i < owners->list.count; i++) {
		CLEANUP(freep) char *name = name_demangle(owners->list.items[i].symbol);
		CLEANUP(freep) char *other = generic_name(name);
		if (strcmp(name, first) == 0 || strcmp(other, generic) != 0)
			return false;
	}
	return true;
}

static struct owners inquire(struct inquiry *inquiry)
{
	struct debug_info *info = build_debug_info(inquiry->build);
	if (info)
		inquiry->kept = debug_info_function(info, inquiry->best->start);
	struct owners owners = { 0 };
	/* An assembler describes every name as a function. */
	if (inquiry->kept.unit && die_language(&inquiry->kept.die) == DW_LANG_Mips_Assembler)
		return owners;
	const struct symbol *shown = inquiry->best;
	const struct symbol *own =
		inquiry->kept.unit ? symbol_of(inquiry, &inquiry->kept.die) : NULL;
	if (own && ((!own->is_outdated &&
		     symbol_underscores(own->name) == symbol_underscores(shown->name)) ||
		    is_folded(inquiry, shown)))
		shown = own;
	CLEANUP(table_deinit) struct table seen;
	table_init(&seen, 0);
	add_owner(&owners, &seen, shown->name, false);
	for (size_t i = 0; i <= inquiry->alias_count; i++) {
		const struct symbol *symbol = symbol_at(inquiry, i);
		if (symbol != shown && (!own || symbol != own) && !symbol->is_outdated &&
		    is_folded(inquiry, symbol))
			add_owner(&owners, &seen, symbol->name, are_twins(symbol, shown));
	}
	if (own && owners.list.count)
		owners.list.items[0].source = inquiry->kept;
	if (info && inquiry->linker == LINKER_GOLD)
		add_claimants(inquiry, &owners, &seen);
	VECTOR_SORT(&owners.list, compare_owners);
	owners.share_source = are_instances(&owners);
	return owners;
}

struct owners owners_of(struct build *build, const struct symbol *symbol)
{
	struct elf_symbols *symbols = build_symbols(build);
	struct inquiry inquiry = { .build = build, .best = symbol, .linker = symbols->linker };
	inquiry.aliases = symtab_aliases(&symbols->symtab, symbol, &inquiry.alias_count);
	struct owners owners = { 0 };
	if (!elf_symbols_is_stub(symbols, symbol) && is_in_doubt(&inquiry))
		owners = inquire(&inquiry);
	if (!owners.list.count)
		VECTOR_PUSH(&owners.list, (struct owner){ .symbol = must_strdup(symbol->name) });
	return owners;
}

char *owners_name(const struct owners *owners)
{
	char *names[OWNERS_SHOWN];
	const size_t count = MIN(owners->list.count, OWNERS_SHOWN);
	bool has_overloads = false;
	for (size_t i = 0; i < count; i++) {
		names[i] = name_demangle(owners->list.items[i].symbol);
		has_overloads |= i && strcmp(names[i], names[i - 1]) == 0;
	}
	struct buffer text = { 0 };
	for (size_t i = 0; i < count; i++) {
		CLEANUP(freep) char *name = names[i];
		CLEANUP(freep) char *parameters =
			has_overloads ? name_parameters(owners->list.items[i].symbol) : NULL;
		buffer_printf(&text, "%s%s%s", i ? " | " : "", name, parameters ? parameters : "");
	}
	if (owners->list.count > count)
		buffer_printf(&text, " | %zu more", owners->list.count - count);
	return buffer_text(&text);
}
