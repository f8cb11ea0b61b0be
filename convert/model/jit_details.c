#include "convert/model/jit_details.h"

#include "convert/catalog/build.h"

#define SECTION_NAMES "\0.shstrtab\0.eh_frame"
#define EH_FRAME_ALIGNMENT 8

struct jit_details {
	uint64_t code_size;
	uint16_t machine;
	bool build_sought;
	struct build *build;
	size_t eh_frame_size;
	size_t rows_size;
	uint8_t bytes[]; /* Those two. */
};

struct jit_details *jit_details_create(const struct jit_code *code, uint64_t size, uint16_t machine)
{
	if (!code->eh_frame.size && !code->rows.size)
		return NULL;
	struct jit_details *details =
		must_calloc(1, sizeof(*details) + code->eh_frame.size + code->rows.size);
	details->code_size = size;
	details->machine = machine;
	details->eh_frame_size = code->eh_frame.size;
	details->rows_size = code->rows.size;
	memcpy(details->bytes, code->eh_frame.data, code->eh_frame.size);
	memcpy(details->bytes + code->eh_frame.size, code->rows.data, code->rows.size);
	return details;
}

void jit_details_destroy(struct jit_details *details)
{
	if (details && details->build)
		build_destroy(details->build);
	free(details);
}

struct jit_row jit_details_line(const struct jit_details *details, uint64_t offset)
{
	struct jit_row found = { 0 };
	if (!details)
		return found;
	struct cursor rows = cursor_over(
		(struct span){ details->bytes + details->eh_frame_size, details->rows_size },
		false);
	for (struct jit_row row = { 0 }; jit_code_next_row(&rows, &row);) {
		if (row.offset <= offset && row.offset >= found.offset)
			found = row;
	}
	return found.line ? found : (struct jit_row){ 0 };
}

/* libdw reads unwind information only from an ELF file. */
static struct elf_image *wrap_eh_frame(const struct jit_details *details)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Shdr sections[3];
		char names[ALIGN_UP(sizeof(SECTION_NAMES), EH_FRAME_ALIGNMENT)];
	} head = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB,
					 EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = details->machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = sizeof(head.header),
			    .e_ehsize = sizeof(head.header),
			    .e_shentsize = sizeof(*head.sections),
			    .e_shnum = ARRAY_SIZE(head.sections),
			    .e_shstrndx = 1 },
		.names = SECTION_NAMES,
	};
	head.sections[1] = (Elf64_Shdr){ .sh_name = 1,
					 .sh_type = SHT_STRTAB,
					 .sh_offset = sizeof(head) - sizeof(head.names),
					 .sh_size = sizeof(head.names) };
	head.sections[2] =
		(Elf64_Shdr){ .sh_name = sizeof("\0.shstrtab"),
			      .sh_type = SHT_PROGBITS,
			      .sh_flags = SHF_ALLOC,
			      .sh_addr = ALIGN_UP(details->code_size, EH_FRAME_ALIGNMENT),
			      .sh_offset = sizeof(head),
			      .sh_size = details->eh_frame_size };
	CLEANUP(buffer_deinit) struct buffer file = { 0 };
	buffer_put(&file, &head, sizeof(head));
	buffer_put(&file, details->bytes, details->eh_frame_size);
	return elf_image_adopt(&file);
}

struct build *jit_details_build(struct jit_details *details)
{
	if (!details || details->build_sought)
		return details ? details->build : NULL;
	details->build_sought = true;
	const bool is_64_bit = details->machine == EM_X86_64 || details->machine == EM_AARCH64;
	struct elf_image *image =
		details->eh_frame_size && is_64_bit ? wrap_eh_frame(details) : NULL;
	if (image)
		details->build = build_create(NULL, image, NULL);
	return details->build;
}
