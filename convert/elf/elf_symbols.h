/*
 * elf_symbols: the functions of one binary, from every symbol table that it and its debug file
 * have. A name is given only for an address that its symbol is known to hold.
 */
#ifndef CONVERT_ELF_ELF_SYMBOLS_H
#define CONVERT_ELF_ELF_SYMBOLS_H

#include "convert/elf/elf_image.h"
#include "libutil/binary/symtab.h"

/* GNU ld is among the others: it folds no identical code. */
enum linker { LINKER_OTHER, LINKER_GOLD, LINKER_LLD_OR_MOLD };

/* All zeros is empty. Names point into the images, which must outlive it. */
struct elf_symbols {
	struct symtab symtab;
	struct symtab stubs; /* They outrank the labels that some linkers give them. */
	VECTOR(char *) made_names;
	struct elf_image *mini_debug;
	const struct elf_image *full; /* The one whose .symtab was read; NULL if it is stripped. */
	struct table files;	      /* Names, by the address of a static function. */
	struct table twins;	      /* The stems and files of elf_symbols_has_twin(). */
	bool has_statics;	      /* Those two are read on first use. */
	enum linker linker;
	bool has_versions;	 /* It defines versions for what it exports. */
	bool skipped_mini_debug; /* This build cannot read it. */
};

/* `debug` may be NULL. */
void elf_symbols_load(struct elf_symbols *symbols, const struct elf_image *image,
		      const struct elf_image *debug);
void elf_symbols_deinit(struct elf_symbols *symbols);
/* NULL if no function holds the address. */
const struct symbol *elf_symbols_find(struct elf_symbols *symbols, uint64_t address);
/* Until this address, it gives the same as for `address`. */
uint64_t elf_symbols_next_edge(struct elf_symbols *symbols, uint64_t address);

/* True if the symbol, which was found here, is that of a PLT stub. */
bool elf_symbols_is_stub(const struct elf_symbols *symbols, const struct symbol *symbol);
/* The source file of the static function at that address, as the symbols name it; or NULL. */
const char *elf_symbols_file(struct elf_symbols *symbols, uint64_t address);
/* For that function or a clone of it: true if its mangled name and its file fit another as well. */
bool elf_symbols_has_twin(struct elf_symbols *symbols, const char *name, uint64_t address);

/* The value of a symbol of any type in .symtab; false if there is none. */
bool elf_symbol_value(const struct elf_image *image, const char *name, uint64_t *value);

/* Adds name@plt for each stub whose target is certain. Call it once the functions are in. */
void elf_symbols_add_plt(struct elf_symbols *symbols, const struct elf_image *image);

#endif
