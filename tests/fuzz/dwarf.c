/* The target for DWARF. The input is an ELF file that also serves as its own .dwp. */
#include <sys/mman.h>

#include "convert/catalog/build_names.h"
#include "convert/catalog/catalog.h"
#include "libutil/os/io.h"
#include "tests/fuzz/targets.h"

#define MAX_SYMBOLS 64
#define ADDRESSES_A_SYMBOL 16

/* True if the address has a line. */
static bool name_address(struct build *build, uint64_t address, uint64_t caller)
{
	const struct code_address at = { address, build_choose(build, address, build, caller) };
	const struct named_code code = build_function_at(build, at);
	free(code.definition ? definition_qualifier(code.definition) : NULL);
	struct code_frames frames = { 0 };
	build_frames_at(build, at, true, &frames);
	REQUIRE(frames.list.count && !frames.list.items[frames.list.count - 1].definition);
	const bool has_line = frames.list.items[0].at.file;
	VECTOR_FREE(&frames.list);
	return has_line;
}

bool fuzz_dwarf(struct span input)
{
	CLEANUP(closep) const int fd = memfd_create("binary", MFD_CLOEXEC);
	REQUIRE(fd >= 0 && succeeded(io_write(fd, "the binary", input)));
	CLEANUP(freep) char *path = must_format("/proc/self/fd/%d", fd);
	CLEANUP(catalog_deinit) struct catalog catalog;
	REQUIRE(succeeded(catalog_init(&catalog, &(struct name_sources){ 0 })));
	struct build *build;
	if (!succeeded(catalog_open(&catalog, path, path, false, &build)) ||
	    !build_debug_info(build))
		return false;
	VECTOR_PUSH(&build->debug_info->units.places.packages, must_strdup(path));
	struct symtab *symtab = &build_symbols(build)->symtab;
	symtab_arrange(symtab);
	bool has_lines = false;
	uint64_t caller = 0;
	for (size_t i = 0; i < MIN(symtab->symbols.count, MAX_SYMBOLS); i++) {
		const struct symbol *symbol = &symtab->symbols.items[i];
		for (uint64_t step = 0; step < ADDRESSES_A_SYMBOL; step++) {
			const uint64_t address =
				symbol->start + symbol->size * step / ADDRESSES_A_SYMBOL;
			has_lines |= name_address(build, address, caller);
			caller = address;
		}
	}
	CLEANUP(freep) char *missing = build_missing_piece(build);
	return has_lines && !missing;
}
