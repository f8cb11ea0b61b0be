#include "record/capture/runtimes/python/build.h"

#include <gelf.h>
#include <unistd.h>

#define RUNTIME_NAME "_PyRuntime"
#define MAX_TABLE_SIZE (256 * MIB)

enum { RUNTIME, EVALUATOR, HEX_VERSION, SINCE_3_10, SINCE_3_9, TRACES_REFERENCES, SYMBOL_COUNT };

static const char *const symbol_names[SYMBOL_COUNT] = {
	[RUNTIME] = RUNTIME_NAME,      [EVALUATOR] = "_PyEval_EvalFrameDefault",
	[HEX_VERSION] = "Py_Version",  [SINCE_3_10] = "PyModule_AddObjectRef",
	[SINCE_3_9] = "PyCMethod_New", [TRACES_REFERENCES] = "PyModule_Create2TraceRefs",
};

static bool read_at(int fd, uint64_t offset, void *data, size_t size)
{
	return pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

/* Asks the Bloom filter of a GNU hash table, as the dynamic linker does. */
static bool may_export(int fd, const GElf_Shdr *table, size_t word_size, const char *name)
{
	struct {
		uint32_t bucket_count, first_symbol, word_count, shift;
	} head;
	if (!read_at(fd, table->sh_offset, &head, sizeof(head)) || !head.word_count ||
	    head.shift >= 32)
		return false;
	const uint32_t hash = (uint32_t)elf_gnu_hash(name), bits = 8 * (uint32_t)word_size;
	uint64_t word = 0;
	return read_at(fd,
		       table->sh_offset + sizeof(head) + hash / bits % head.word_count * word_size,
		       &word, word_size) &&
	       (word >> hash % bits & word >> (hash >> head.shift) % bits & 1);
}

/* From 3.10 the runtime has a section of its own, which shows it even if nothing is exported. */
static bool is_worth_a_search(Elf *elf, int fd)
{
	size_t names = 0;
	elf_getshdrstrndx(elf, &names);
	bool has_filter = false, has_old_hash = false;
	GElf_Shdr section;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn)) && gelf_getshdr(scn, &section);) {
		const char *name = elf_strptr(elf, names, section.sh_name);
		has_filter |= section.sh_type == SHT_GNU_HASH;
		has_old_hash |= section.sh_type == SHT_HASH;
		if ((name && strcmp(name, ".PyRuntime") == 0) ||
		    (section.sh_type == SHT_GNU_HASH &&
		     may_export(fd, &section, gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT),
				RUNTIME_NAME)))
			return true;
	}
	return has_old_hash && !has_filter;
}

static void search_tables(Elf *elf, uint32_t type, uint64_t addresses[SYMBOL_COUNT])
{
	GElf_Shdr section;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn)) && gelf_getshdr(scn, &section);) {
		if (section.sh_type != type || section.sh_size > MAX_TABLE_SIZE)
			continue;
		Elf_Data *data = elf_getdata(scn, NULL);
		GElf_Sym symbol;
		for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, section.sh_link, symbol.st_name);
			for (size_t k = 0; name && symbol.st_shndx && k < SYMBOL_COUNT; k++) {
				if (strcmp(name, symbol_names[k]) == 0)
					addresses[k] = symbol.st_value;
			}
		}
		return;
	}
}

/* 0 if the file does not hold the address. */
static uint64_t offset_of(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	}
	return 0;
}

static unsigned find_minor(Elf *elf, int fd, const uint64_t addresses[SYMBOL_COUNT])
{
	uint32_t version = 0;
	if (addresses[HEX_VERSION])
		return read_at(fd, offset_of(elf, addresses[HEX_VERSION]), &version,
			       sizeof(version)) ?
			       version >> 16 & 0xff :
			       0;
	return addresses[SINCE_3_10] ? 10 : addresses[SINCE_3_9] ? 9 : 8;
}

static bool inspect(Elf *elf, int fd, struct python_build *out)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header) || !is_worth_a_search(elf, fd))
		return false;
	uint64_t addresses[SYMBOL_COUNT] = { 0 };
	search_tables(elf, SHT_DYNSYM, addresses);
	if (!addresses[EVALUATOR])
		search_tables(elf, SHT_SYMTAB, addresses);
	if (!addresses[RUNTIME] || !addresses[EVALUATOR])
		return false;
	*out = (struct python_build){
		.minor = find_minor(elf, fd, addresses),
		.evaluator_offset = offset_of(elf, addresses[EVALUATOR]),
		.runtime_distance = addresses[RUNTIME] - addresses[EVALUATOR],
	};
	uint8_t published[PUBLISHED_SIZE];
	const bool has_published =
		read_at(fd, offset_of(elf, addresses[RUNTIME]), published, sizeof(published));
	/* --with-trace-refs made every object longer, until 3.13. */
	out->is_supported =
		header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
		!(addresses[TRACES_REFERENCES] && out->minor < 13) &&
		python_layout_find(
			out->minor,
			(struct span){ published, has_published ? sizeof(published) : 0 },
			&out->layout);
	return true;
}

bool python_build_inspect(int fd, struct python_build *out)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const bool is_python = elf && inspect(elf, fd, out);
	elf_end(elf);
	return is_python;
}
