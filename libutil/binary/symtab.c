#include "libutil/binary/symtab.h"

#include "libutil/radix_sort.h"

#define MAX_OUTER_DISTANCE ((1U << 28) - 1)
#define SYMBOLS_PER_PART 2

void symtab_deinit(struct symtab *symtab)
{
	VECTOR_FREE(&symtab->symbols);
	VECTOR_FREE(&symtab->aliases);
	VECTOR_FREE(&symtab->parts);
	symtab->sorted_count = 0;
}

void symtab_add(struct symtab *symtab, struct symbol symbol)
{
	if (symbol.size)
		VECTOR_PUSH(&symtab->symbols, symbol);
}

size_t symbol_underscores(const char *name)
{
	/* glibc puts this before a name to make a still more inner one. */
	if (starts_with(name, "__GI_"))
		return strlen("__GI_") + strspn(name + strlen("__GI_"), "_");
	return starts_with(name, "_Z") || starts_with(name, "_R") || starts_with(name, "__vdso_") ?
		       0 :
		       strspn(name, "_");
}

static int compare_names(const struct symbol *a, const struct symbol *b)
{
	int order = COMPARE(symbol_underscores(a->name), symbol_underscores(b->name));
	if (!order)
		order = COMPARE((int)a->rank, (int)b->rank);
	if (!order)
		order = COMPARE(strlen(a->name), strlen(b->name));
	return order ? order : strcmp(a->name, b->name);
}

/* Of symbols at one address, the longest first, and then the best name. */
static int compare_aliases(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->size_is_limit != b->size_is_limit)
		return a->size_is_limit ? 1 : -1;
	if (a->size != b->size && !a->size_is_limit)
		return COMPARE(b->size, a->size);
	const int order = compare_names(a, b);
	return order ? order : COMPARE(b->size, a->size);
}

static bool holds(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->start < symbol->size;
}

/* The innermost symbol that holds `address`, looking outwards from `symbol`. */
static const struct symbol *enclosing(const struct symbol *symbol, uint64_t address)
{
	while (!holds(symbol, address)) {
		if (!symbol->outer)
			return NULL;
		symbol -= symbol->outer;
	}
	return symbol;
}

static void sort_symbols(struct symbol *symbols, size_t count)
{
	radix_sort(symbols, count, sizeof(*symbols));
	for (size_t first = 0, next = 0; first < count; first = next) {
		while (next < count && symbols[next].start == symbols[first].start)
			next++;
		sort_items(symbols + first, next - first, sizeof(*symbols), compare_aliases);
	}
}

/* Two tables may list one symbol; but two static functions may share a name, and their code. */
static void keep_alias(struct symtab *symtab, const struct symbol *best, struct symbol symbol)
{
	const bool are_static = symbol.rank == SYMBOL_LOCAL && best->rank == SYMBOL_LOCAL;
	if (!symbol.size_is_limit && (are_static || strcmp(symbol.name, best->name) != 0))
		VECTOR_PUSH(&symtab->aliases, symbol);
}

/* A search of the whole table would miss the cache at each of its last steps. */
static void divide_addresses(struct symtab *symtab)
{
	const struct symbol *symbols = symtab->symbols.items;
	const size_t count = symtab->symbols.count;
	symtab->parts.count = symtab->part_shift = 0;
	if (!count)
		return;
	const uint64_t span = symbols[count - 1].start - symbols->start;
	while (span >> symtab->part_shift > count / SYMBOLS_PER_PART + 1)
		symtab->part_shift++;
	for (uint32_t i = 1; i < count; i++) {
		while (symtab->parts.count < (symbols[i].start - symbols->start) >>
		       symtab->part_shift)
			VECTOR_PUSH(&symtab->parts, i - 1);
	}
	VECTOR_PUSH(&symtab->parts, (uint32_t)(count - 1));
}

void symtab_arrange(struct symtab *symtab)
{
	struct symbol *symbols = symtab->symbols.items;
	sort_symbols(symbols, symtab->symbols.count);
	size_t kept = 0;
	for (size_t i = 0; i < symtab->symbols.count; i++) {
		struct symbol symbol = symbols[i];
		symbol.outer = 0;
		if (kept) {
			struct symbol *last = &symbols[kept - 1];
			if (last->start == symbol.start &&
			    (symbol.size_is_limit || symbol.size == last->size)) {
				keep_alias(symtab, last, symbol);
				continue;
			}
			if (last->size_is_limit && holds(last, symbol.start))
				last->size = (uint32_t)(symbol.start - last->start);
			const struct symbol *outer = enclosing(last, symbol.start);
			/* A label inside a function is no function. */
			if (outer && symbol.size_is_limit)
				continue;
			if (outer)
				symbol.outer =
					(uint32_t)(&symbols[kept] - outer) & MAX_OUTER_DISTANCE;
		}
		symbols[kept++] = symbol;
	}
	symtab->symbols.count = symtab->sorted_count = kept;
	divide_addresses(symtab);
}

/* The last that starts at or before `address`, or NULL. */
static const struct symbol *find_last(struct symtab *symtab, uint64_t address)
{
	if (symtab->sorted_count != symtab->symbols.count)
		symtab_arrange(symtab);
	const struct symbol *found = symtab->symbols.items;
	if (!symtab->symbols.count || address < found->start)
		return NULL;
	const size_t part = (size_t)MIN((address - found->start) >> symtab->part_shift,
					symtab->parts.count - 1);
	const size_t first = part ? symtab->parts.items[part - 1] : 0;
	size_t left = symtab->parts.items[part] - first + 1;
	found += first;
	/* Without a branch, as no CPU could predict it. */
	for (; left > 1; left -= left / 2)
		found += found[left / 2].start <= address ? left / 2 : 0;
	return found;
}

const struct symbol *symtab_find(struct symtab *symtab, uint64_t address)
{
	const struct symbol *last = find_last(symtab, address);
	return last ? enclosing(last, address) : NULL;
}

uint64_t symtab_next_edge(struct symtab *symtab, uint64_t address)
{
	const struct symbol *last = find_last(symtab, address);
	const size_t next = last ? (size_t)(last - symtab->symbols.items) + 1 : 0;
	const uint64_t edge =
		next < symtab->symbols.count ? symtab->symbols.items[next].start : UINT64_MAX;
	const struct symbol *found = last ? enclosing(last, address) : NULL;
	return found ? MIN(edge, saturating_add(found->start, found->size)) : edge;
}

const struct symbol *symtab_aliases(const struct symtab *symtab, const struct symbol *symbol,
				    size_t *count)
{
	const struct symbol *aliases = symtab->aliases.items;
	size_t first = 0;
	for (size_t high = symtab->aliases.count; first < high;) {
		const size_t middle = first + (high - first) / 2;
		if (aliases[middle].start < symbol->start ||
		    (aliases[middle].start == symbol->start && aliases[middle].size > symbol->size))
			first = middle + 1;
		else
			high = middle;
	}
	for (*count = 0; first + *count < symtab->aliases.count; ++*count) {
		if (aliases[first + *count].start != symbol->start ||
		    aliases[first + *count].size != symbol->size)
			break;
	}
	return *count ? aliases + first : NULL;
}
