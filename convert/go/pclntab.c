#include "convert/go/pclntab.h"

#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define NO_TREE UINT32_MAX
#define TREES_CHECKED 32

enum part { NAMES, UNITS, FILES, VALUES, FUNCTIONS, PART_COUNT };

struct go_table {
	const struct elf_image *image;
	bool is_1_20;	 /* Or later. */
	uint8_t quantum; /* The unit of distances in code. */
	uint32_t count;
	uint64_t code;
	struct cursor parts[PART_COUNT];
	struct cursor trees; /* Empty if they were not found. */
};

static struct cursor cursor_at(struct cursor c, uint64_t offset)
{
	cursor_seek(&c, offset);
	return c;
}

static uint32_t u32_at(struct cursor c, uint64_t index)
{
	cursor_skip(&c, index * sizeof(uint32_t));
	return cursor_u32(&c);
}

/* NULL unless a string starts there. */
static const char *string_at(const struct go_table *table, enum part part, uint32_t offset)
{
	struct cursor c = cursor_at(table->parts[part], offset ? offset - 1 : 0);
	if (offset && cursor_u8(&c))
		return NULL;
	const char *text = cursor_string(&c);
	return *text ? text : NULL;
}

/* The list of functions has a start and the offset of a record for each, and then the end. */
static uint64_t start_of(const struct go_table *table, uint32_t index)
{
	return table->code + u32_at(table->parts[FUNCTIONS], 2 * (uint64_t)index);
}

/* False for C code that Go's linker took in, too: it has no frame sizes. */
static bool read_function(const struct go_table *table, uint32_t index, struct go_function *out)
{
	const struct cursor list = table->parts[FUNCTIONS];
	struct cursor c = cursor_at(list, u32_at(list, 2 * (uint64_t)index + 1));
	out->start = table->code + cursor_u32(&c);
	out->end = start_of(table, index + 1);
	out->name = string_at(table, NAMES, cursor_u32(&c));
	cursor_skip(&c, 2 * sizeof(uint32_t));
	out->sizes = cursor_u32(&c);
	out->files = cursor_u32(&c);
	out->lines = cursor_u32(&c);
	const uint32_t table_count = cursor_u32(&c);
	out->first_file = cursor_u32(&c);
	cursor_skip(&c, (table->is_1_20 ? sizeof(uint32_t) : 0) + 1);
	const uint8_t flags = cursor_u8(&c);
	out->is_outermost = flags & FLAG_TOP_FRAME;
	out->moves_sp = flags & FLAG_SP_WRITE;
	cursor_skip(&c, 1);
	const uint8_t data_count = cursor_u8(&c);
	out->inlined = table_count > PCDATA_INLINE_INDEX ? u32_at(c, PCDATA_INLINE_INDEX) : 0;
	cursor_array(&c, table_count, sizeof(uint32_t));
	out->inline_tree =
		data_count > FUNCDATA_INLINE_TREE ? u32_at(c, FUNCDATA_INLINE_TREE) : NO_TREE;
	return !c.overrun && out->name && out->sizes && out->start == start_of(table, index) &&
	       out->start < out->end;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *out)
{
	uint32_t low = 0;
	for (uint32_t high = table->count; high - low > 1;) {
		const uint32_t middle = low + (high - low) / 2;
		if (start_of(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	return read_function(table, low, out) && out->start <= address && address < out->end;
}

/* A table is pairs of a change in the value, from -1, and how much code has it. -1 is "none". */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	struct cursor c = cursor_at(table->parts[VALUES], offset);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = function->start; offset && !c.overrun;) {
		const uint32_t change = (uint32_t)cursor_varint(&c);
		if (!change && end != function->start)
			break;
		value += (change >> 1) ^ -(change & 1);
		end += cursor_varint(&c) * table->quantum;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

bool go_frame_size(const struct go_table *table, const struct go_function *function,
		   uint64_t address, uint32_t *size)
{
	const int32_t value = value_at(table, function, function->sizes, address);
	*size = (uint32_t)value;
	return value >= 0;
}

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
			      uint32_t index, struct go_source *out)
{
	const uint64_t entry_size = table->is_1_20 ? 16 : 20, name_at = table->is_1_20 ? 4 : 12;
	struct cursor c =
		cursor_at(table->trees, function->inline_tree + index * entry_size + name_at);
	const char *name = string_at(table, NAMES, cursor_u32(&c));
	const uint32_t call = cursor_u32(&c);
	if (c.overrun || !name || call >= function->end - function->start)
		return false;
	/* A caller comes earlier in the tree, which also ends every walk up it. */
	if (value_at(table, function, function->inlined, function->start + call) >= (int64_t)index)
		return false;
	out->inlined = name;
	out->call = function->start + call;
	return true;
}

struct go_source go_source_at(const struct go_table *table, const struct go_function *function,
			      uint64_t address)
{
	struct go_source source = { 0 };
	const int32_t index = value_at(table, function, function->inlined, address);
	if (index >= 0 && function->inline_tree != NO_TREE)
		read_inlined_call(table, function, (uint32_t)index, &source);
	const int32_t file = value_at(table, function, function->files, address);
	const int32_t line = value_at(table, function, function->lines, address);
	struct cursor unit = cursor_at(table->parts[UNITS],
				       ((uint64_t)function->first_file + (uint32_t)file) * 4);
	const uint32_t name = cursor_u32(&unit);
	if (file >= 0 && line > 0 && !unit.overrun) {
		source.file = string_at(table, FILES, name);
		source.line = (uint32_t)line;
	}
	return source;
}

static bool trees_make_sense(const struct go_table *table)
{
	struct go_function function;
	struct go_source source;
	for (uint32_t i = 0, checked = 0; i < table->count && checked < TREES_CHECKED; i++) {
		if (!read_function(table, i, &function) || function.inline_tree == NO_TREE)
			continue;
		if (!read_inlined_call(table, &function, 0, &source))
			return false;
		checked++;
	}
	return true;
}

/* The table does not say which release made it, so each word that may lead to them is tried. */
static void find_trees(struct go_table *table, const struct go_module *module)
{
	for (size_t i = MODULE_FIRST_MOVING; i < MODULE_WORDS; i++) {
		table->trees = go_cursor_at(table->image, module->words[i]);
		if (trees_make_sense(table))
			return;
	}
	table->trees = (struct cursor){ 0 };
}

struct go_table *go_table_open(const struct elf_image *image)
{
	struct go_module module;
	if (!go_module_find(image, &module))
		return NULL;
	struct go_table table = { .image = image, .code = module.words[MODULE_CODE] };
	const uint64_t address = module.words[MODULE_TABLE];
	struct cursor c = go_cursor_at(image, address);
	table.is_1_20 = cursor_u32(&c) == GO_MAGIC_1_20;
	cursor_skip(&c, 2);
	table.quantum = cursor_u8(&c);
	cursor_skip(&c, 1);
	const uint64_t count = go_word(image, &c);
	go_word(image, &c); /* The number of files. */
	go_word(image, &c); /* Where the code starts, in some releases. */
	for (size_t i = 0; i < PART_COUNT; i++)
		table.parts[i] = go_cursor_at(image, address + go_word(image, &c));
	table.count = (uint32_t)count;
	if (c.overrun || !table.count || count >= table.parts[FUNCTIONS].size / 8 ||
	    start_of(&table, table.count) != module.words[MODULE_CODE_END])
		return NULL;
	find_trees(&table, &module);
	return memcpy(must_calloc(1, sizeof(table)), &table, sizeof(table));
}

void go_table_add_symbols(const struct go_table *table, struct elf_symbols *symbols)
{
	struct go_function function;
	struct symtab merged = { 0 };
	VECTOR_FOR_EACH (symbol, &symbols->symtab.symbols) {
		if (!go_function_at(table, symbol->start, &function))
			symtab_add(&merged, *symbol);
	}
	for (uint32_t i = 0; i < table->count; i++) {
		if (read_function(table, i, &function))
			symtab_add(&merged,
				   (struct symbol){
					   .start = function.start,
					   .name = function.name,
					   .size = (uint32_t)(function.end - function.start),
				   });
	}
	symtab_deinit(&symbols->symtab);
	symbols->symtab = merged;
}
