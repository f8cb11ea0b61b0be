#include "convert/unwind/cpu/arch.h"

#include <fnmatch.h>

#include "libutil/perf/abi.h"

static const struct {
	const char *machine;
	uint64_t abi;
	const struct arch *arch;
} known[] = {
	{ "x86_64", PERF_SAMPLE_REGS_ABI_64, &arch_x86_64 },
	{ "x86_64", PERF_SAMPLE_REGS_ABI_32, &arch_i386 },
	{ "i[3-6]86", PERF_SAMPLE_REGS_ABI_32, &arch_i386 },
	{ "i[3-6]86", PERF_SAMPLE_REGS_ABI_64, &arch_x86_64 },
	{ "aarch64", PERF_SAMPLE_REGS_ABI_64, &arch_aarch64 },
	{ "arm64", PERF_SAMPLE_REGS_ABI_64, &arch_aarch64 },
};

const struct arch *arch_find(const char *machine, uint64_t abi)
{
	for (size_t i = 0; machine && i < ARRAY_SIZE(known); i++) {
		if (known[i].abi == abi && fnmatch(known[i].machine, machine, 0) == 0)
			return known[i].arch;
	}
	return NULL;
}

const struct arch *arch_of_image(const struct elf_image *image)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (known[i].arch->elf_machine == image->header.e_machine)
			return known[i].arch;
	}
	return NULL;
}

bool code_matches(const struct elf_image *image, uint64_t address, const char *pattern, size_t size)
{
	const struct span code = elf_image_bytes_at(image, address);
	return code.size >= size && memcmp(code.data, pattern, size) == 0;
}
