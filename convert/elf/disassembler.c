#include "convert/elf/disassembler.h"

#ifdef HAVE_CAPSTONE

#include <capstone/capstone.h>

#include "libutil/os/library.h"

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

#define FUNCTIONS(F, table) \
	F(table, cs_open)   \
	F(table, cs_option) F(table, cs_close) F(table, cs_disasm) F(table, cs_free)

struct disassembler {
	csh handle;
	FUNCTIONS(LIBRARY_MEMBER, )
};

struct error *disassembler_create(const struct elf_image *image, struct disassembler **out)
{
	const unsigned machine = image->header.e_machine;
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return error_new("kprof disassembles only x86 and aarch64");
	/* The structs that we were compiled with differ between its major versions. */
	CLEANUP(freep) char *name = must_format("libcapstone.so.%d", CS_API_MAJOR);
	struct disassembler made = { 0 };
	TRY(error_prefix(LIBRARY_LOAD(name, FUNCTIONS, &made), "Capstone is not installed"));
	const cs_mode mode = machine == EM_X86_64 ? CS_MODE_64 :
			     machine == EM_386	  ? CS_MODE_32 :
						    CS_MODE_LITTLE_ENDIAN;
	if (made.cs_open(machine == EM_AARCH64 ? CS_ARCH_AARCH64 : CS_ARCH_X86, mode,
			 &made.handle) != CS_ERR_OK)
		return error_new("%s was built without this CPU", name);
	/* As objdump and perf show it. */
	if (machine != EM_AARCH64)
		made.cs_option(made.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	*out = must_calloc(1, sizeof(**out));
	**out = made;
	return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
	if (disassembler)
		disassembler->cs_close(&disassembler->handle);
	free(disassembler);
}

static uint64_t target_of(const cs_insn *decoded)
{
	const char *name = decoded->mnemonic,
		   *operand = decoded->op_str + (decoded->op_str[0] == '#');
	if (!starts_with(name, "call") && !starts_with(name, "j") && strcmp(name, "b") != 0 &&
	    strcmp(name, "bl") != 0)
		return 0;
	char *end;
	const uint64_t target = strtoull(operand, &end, 16);
	return *end ? 0 : target;
}

bool disassembler_decode(struct disassembler *disassembler, struct span code, uint64_t address,
			 struct instruction *out)
{
	cs_insn *decoded;
	if (!disassembler->cs_disasm(disassembler->handle, code.data, code.size, address, 1,
				     &decoded))
		return false;
	*out = (struct instruction){ decoded->size,
				     must_format("%s%s%s", decoded->mnemonic,
						 decoded->op_str[0] ? " " : "", decoded->op_str),
				     target_of(decoded) };
	disassembler->cs_free(decoded, 1);
	return true;
}

#else

struct error *disassembler_create(const struct elf_image *image, struct disassembler **out)
{
	(void)image;
	*out = NULL;
	return error_new("this kprof was built without Capstone");
}

void disassembler_destroy(struct disassembler *disassembler)
{
	(void)disassembler;
}

bool disassembler_decode(struct disassembler *disassembler, struct span code, uint64_t address,
			 struct instruction *out)
{
	(void)disassembler;
	(void)code;
	(void)address;
	(void)out;
	return false;
}

#endif
