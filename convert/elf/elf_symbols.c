#include "convert/elf/elf_symbols.h"

#include <dwarf.h>
#include <errno.h>
#ifdef HAVE_LZMA
#include <lzma.h>
#endif

#include "convert/elf/demangle.h"
#include "convert/elf/elf_dynamic.h"
#include "libutil/cursor.h"

#define MAX_MINI_DEBUG_SIZE (256 * MIB)
#define VERSION_IS_HIDDEN 0x8000

struct symbol_section {
	const struct elf_image *image;
	Elf_Data *data;
	Elf_Data *versions; /* Of .dynsym; may be NULL. */
	struct span names;
};

static bool open_symbols(const struct elf_image *image, uint32_t type, struct symbol_section *out)
{
	GElf_Shdr header;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn));) {
		if (!gelf_getshdr(scn, &header) || header.sh_type != type)
			continue;
		errno = 0;
		if (header.sh_flags & SHF_COMPRESSED)
			elf_compress(scn, 0, 0);
		Elf_Data *data = elf_getdata(scn, NULL);
		exit_if_exhausted(errno);
		Elf_Scn *versions =
			type == SHT_DYNSYM ? elf_image_section(image, ".gnu.version", NULL) : NULL;
		*out = (struct symbol_section){
			image, data, elf_getdata(versions, NULL),
			elf_image_contents(image, elf_getscn(image->elf, header.sh_link))
		};
		return data;
	}
	if (type != SHT_DYNSYM || image->is_debug_only)
		return false;
	const struct elf_dynamic dynamic = elf_dynamic_find(image);
	*out = (struct symbol_section){ image, dynamic.symbols, dynamic.versions, dynamic.names };
	return dynamic.symbols;
}

/* NULL unless it lies in a table that ends as it should. */
static const char *name_of(const struct symbol_section *section, const GElf_Sym *symbol)
{
	const struct span names = section->names;
	return symbol->st_name < names.size && !names.data[names.size - 1] ?
		       (const char *)names.data + symbol->st_name :
		       NULL;
}

static struct key key_in_file(struct key name, const char *file)
{
	return key_text(file ? file : "", name.low);
}

static struct key stem_key(const char *name, const char *file)
{
	return key_in_file(key_bytes(name, name_stem_length(name), 0), file);
}

/* Link-time optimization numbers the static functions that have one name. */
static struct key key_before_linking(const char *name)
{
	static const char *const marks[] = { ".lto_priv.", ".llvm." };
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		const char *mark = strstr(name, marks[i]);
		if (!mark)
			continue;
		const char *number = mark + strlen(marks[i]);
		return key_text(number + strspn(number, "0123456789"),
				key_bytes(name, (size_t)(number - name), 0).low);
	}
	return key_text(name, 0);
}

static void read_statics(struct elf_symbols *symbols)
{
	symbols->has_statics = true;
	table_init(&symbols->files, sizeof(const char *));
	table_init(&symbols->twins, 0);
	struct symbol_section section;
	if (!symbols->full || !open_symbols(symbols->full, SHT_SYMTAB, &section))
		return;
	CLEANUP(table_deinit) struct table addresses; /* By name and file. */
	table_init(&addresses, sizeof(uint64_t));
	const char *file = NULL;
	GElf_Sym symbol;
	for (int i = 1;
	     gelf_getsym(section.data, i, &symbol) && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
	     i++) {
		const char *name = name_of(&section, &symbol);
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			file = name && *name ? name : NULL;
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
			continue;
		if (file)
			*(const char **)table_ensure(&symbols->files, key_number(symbol.st_value)) =
				file;
		if (!name || !name_is_mangled(name))
			continue;
		uint64_t *known =
			table_ensure(&addresses, key_in_file(key_before_linking(name), file));
		if (*known && *known != symbol.st_value)
			table_intern(&symbols->twins, stem_key(name, file));
		*known = symbol.st_value;
	}
}

const char *elf_symbols_file(struct elf_symbols *symbols, uint64_t address)
{
	if (!symbols->has_statics)
		read_statics(symbols);
	return table_pointer(&symbols->files, key_number(address));
}

bool elf_symbols_has_twin(struct elf_symbols *symbols, const char *name, uint64_t address)
{
	const char *file = elf_symbols_file(symbols, address);
	return table_find(&symbols->twins, stem_key(name, file));
}

bool elf_symbol_value(const struct elf_image *image, const char *name, uint64_t *value)
{
	struct symbol_section section;
	if (!open_symbols(image, SHT_SYMTAB, &section))
		return false;
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(section.data, i, &symbol); i++) {
		const char *found = name_of(&section, &symbol);
		if (found && strcmp(found, name) == 0) {
			*value = symbol.st_value;
			return true;
		}
	}
	return false;
}

/* The sorted starts of the functions that have unwind tables: all of them, even if stripped. */
struct function_starts {
	struct cursor table;
	uint64_t base;
	uint32_t count;
};

static struct function_starts find_function_starts(const struct elf_image *image)
{
	GElf_Shdr header = { 0 };
	elf_image_section(image, ".eh_frame_hdr", &header);
	struct cursor c = cursor_over(elf_image_section_bytes(image, ".eh_frame_hdr"),
				      elf_image_is_swapped(image));
	static const uint8_t usual_form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					      DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const struct span form = cursor_bytes(&c, sizeof(usual_form));
	cursor_skip(&c, sizeof(uint32_t));
	const uint32_t count = cursor_u32(&c);
	const struct span table = cursor_array(&c, count, 2 * sizeof(uint32_t));
	if (c.overrun || memcmp(form.data, usual_form, sizeof(usual_form)) != 0)
		return (struct function_starts){ 0 };
	return (struct function_starts){ cursor_over(table, c.swapped), header.sh_addr, count };
}

static uint64_t next_function_start(struct function_starts *starts, uint64_t address)
{
	uint64_t next = UINT64_MAX;
	for (uint32_t low = 0, high = starts->count; low < high;) {
		const uint32_t middle = low + (high - low) / 2;
		cursor_seek(&starts->table, (uint64_t)middle * 2 * sizeof(uint32_t));
		const uint64_t start = starts->base + (uint64_t)(int32_t)cursor_u32(&starts->table);
		if (start > address) {
			next = start;
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return next;
}

static enum symbol_rank rank_of(const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE)
		return SYMBOL_LABEL;
	const int binding = GELF_ST_BIND(symbol->st_info);
	return binding == STB_LOCAL ? SYMBOL_LOCAL :
	       binding == STB_WEAK  ? SYMBOL_WEAK :
				      SYMBOL_GLOBAL;
}

/* False for data, imports, and the labels by which ARM and RISC-V mark code and data. */
static bool is_code(const struct elf_image *image, const GElf_Sym *symbol, const char *name,
		    uint64_t *section_end)
{
	const int type = GELF_ST_TYPE(symbol->st_info);
	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !name || !*name ||
	    symbol->st_shndx == SHN_UNDEF)
		return false;
	if (type != STT_NOTYPE && symbol->st_size)
		return true;
	GElf_Shdr section;
	if (*name == '$' || starts_with(name, ".L") ||
	    !gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &section))
		return false;
	*section_end = section.sh_addr + section.sh_size;
	return (section.sh_flags & SHF_EXECINSTR) &&
	       symbol->st_value - section.sh_addr < section.sh_size;
}

static bool has_hidden_version(const struct symbol_section *section, int index)
{
	GElf_Versym version;
	return gelf_getversym(section->versions, index, &version) && (version & VERSION_IS_HIDDEN);
}

static void add_symbols(struct elf_symbols *symbols, const struct symbol_section *section,
			struct function_starts *starts, bool is_full_table)
{
	const struct elf_image *image = section->image;
	GElf_Sym symbol;
	for (int i = 1; gelf_getsym(section->data, i, &symbol); i++) {
		const char *name = name_of(section, &symbol);
		uint64_t end = 0;
		if (!is_code(image, &symbol, name, &end))
			continue;
		uint64_t start = symbol.st_value, size = symbol.st_size;
		/* The low bit says "Thumb code". */
		if (image->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE)
			start &= ~UINT64_C(1);
		/* In a stripped file, any function may hide behind a symbol that has no size. */
		if (!size)
			size = is_full_table ?
				       MIN(end, next_function_start(starts, start)) - start :
				       1;
		/* .symtab spells a versioned symbol as name@@VERSION. */
		const char *version = is_full_table ? strchr(name + 1, '@') : NULL;
		if (version) {
			char *plain = must_strndup(name, (size_t)(version - name));
			VECTOR_PUSH(&symbols->made_names, plain);
			name = plain;
		}
		/* An old version, kept for old programs, is not the name people know. */
		const bool is_outdated =
			version ? version[1] != '@' : has_hidden_version(section, i);
		symtab_add(&symbols->symtab,
			   (struct symbol){
				   .start = start,
				   .name = name,
				   .size = (uint32_t)MIN(size, UINT32_MAX),
				   .rank = (is_outdated ? SYMBOL_LOCAL : rank_of(&symbol)) & 3U,
				   .is_outdated = is_outdated,
				   .size_is_limit = !symbol.st_size });
	}
}

static bool add_table(struct elf_symbols *symbols, const struct elf_image *image, uint32_t type,
		      struct function_starts *starts)
{
	struct symbol_section section;
	if (!image || !open_symbols(image, type, &section))
		return false;
	add_symbols(symbols, &section, starts, type == SHT_SYMTAB);
	if (type == SHT_SYMTAB)
		symbols->full = image;
	return true;
}

static struct elf_image *open_mini_debug(struct elf_symbols *symbols, const struct elf_image *image)
{
	const struct span packed = elf_image_section_bytes(image, ".gnu_debugdata");
#ifdef HAVE_LZMA
	(void)symbols;
	lzma_stream stream = LZMA_STREAM_INIT;
	if (!packed.size)
		return NULL;
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_SIZE, 0);
	while (result == LZMA_OK && bytes.size < MAX_MINI_DEBUG_SIZE) {
		stream.avail_out = 64 * KIB;
		stream.next_out = buffer_reserve(&bytes, stream.avail_out);
		result = lzma_code(&stream, LZMA_FINISH);
		bytes.size = (size_t)stream.total_out;
	}
	lzma_end(&stream);
	if (result == LZMA_MEM_ERROR)
		out_of_memory();
	return result == LZMA_STREAM_END ? elf_image_adopt(&bytes) : NULL;
#else
	symbols->skipped_mini_debug = packed.size;
	return NULL;
#endif
}

static enum linker linker_of(const struct elf_image *image)
{
	if (elf_image_section(image, ".note.gnu.gold-version", NULL))
		return LINKER_GOLD;
	struct cursor c = cursor_over(elf_image_section_bytes(image, ".comment"), false);
	while (cursor_left(&c) && !c.overrun) {
		const char *comment = cursor_string(&c);
		if (starts_with(comment, "Linker: ") || starts_with(comment, "mold "))
			return LINKER_LLD_OR_MOLD;
	}
	return LINKER_OTHER;
}

void elf_symbols_load(struct elf_symbols *symbols, const struct elf_image *image,
		      const struct elf_image *debug)
{
	struct function_starts starts = find_function_starts(image);
	symbols->has_versions = elf_image_section(image, ".gnu.version_d", NULL);
	symbols->linker = linker_of(image);
	if (!symbols->linker && debug)
		symbols->linker = linker_of(debug);
	if (!add_table(symbols, debug, SHT_SYMTAB, &starts) &&
	    !add_table(symbols, image, SHT_SYMTAB, &starts)) {
		symbols->mini_debug = open_mini_debug(symbols, image);
		add_table(symbols, symbols->mini_debug, SHT_SYMTAB, &starts);
	}
	add_table(symbols, image, SHT_DYNSYM, &starts);
	elf_symbols_add_plt(symbols, image);
}

const struct symbol *elf_symbols_find(struct elf_symbols *symbols, uint64_t address)
{
	const struct symbol *stub = symtab_find(&symbols->stubs, address);
	return stub ? stub : symtab_find(&symbols->symtab, address);
}

uint64_t elf_symbols_next_edge(struct elf_symbols *symbols, uint64_t address)
{
	const uint64_t of_stubs = symtab_next_edge(&symbols->stubs, address);
	return MIN(of_stubs, symtab_next_edge(&symbols->symtab, address));
}

bool elf_symbols_is_stub(const struct elf_symbols *symbols, const struct symbol *symbol)
{
	return (uintptr_t)symbol - (uintptr_t)symbols->stubs.symbols.items <
	       symbols->stubs.symbols.count * sizeof(*symbol);
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
	table_deinit(&symbols->files);
	table_deinit(&symbols->twins);
	symtab_deinit(&symbols->stubs);
	symtab_deinit(&symbols->symtab);
	VECTOR_FOR_EACH (name, &symbols->made_names)
		free(*name);
	VECTOR_FREE(&symbols->made_names);
	elf_image_destroy(symbols->mini_debug);
}
