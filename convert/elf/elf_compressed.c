/* Sections as their readers want them. libelf knows zstd only since 0.189, and not in every build.
 */
#include <endian.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "convert/elf/elf_image.h"
#include "libutil/cursor.h"

#define COMPRESSION_ZSTD 2
/* More than zlib can reach, and than zstd does on real DWARF. */
#define MAX_RATIO 1100

static bool expand(uint32_t type, struct span packed, struct buffer *out, size_t size)
{
	uint8_t *room = buffer_reserve(out, size);
	if (type == ELFCOMPRESS_ZLIB) {
		uLongf got = size;
		const int result = uncompress(room, &got, packed.data, packed.size);
		if (result == Z_MEM_ERROR)
			out_of_memory();
		return result == Z_OK && got == size;
	}
	if (type != COMPRESSION_ZSTD)
		return false;
	const size_t got = ZSTD_decompress(room, size, packed.data, packed.size);
	if (ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation)
		out_of_memory();
	return got == size;
}

/* GNU's older form, in .zdebug sections, is "ZLIB" and a big-endian size. */
static struct buffer decompress(const struct elf_image *image, Elf_Scn *scn,
				const GElf_Shdr *header)
{
	struct cursor c = cursor_over(elf_image_part(image, header->sh_offset, header->sh_size),
				      BYTE_ORDER != BIG_ENDIAN);
	GElf_Chdr form = { .ch_type = ELFCOMPRESS_ZLIB };
	if (header->sh_flags & SHF_COMPRESSED) {
		gelf_getchdr(scn, &form);
		cursor_skip(&c, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT));
	} else {
		cursor_skip(&c, strlen("ZLIB"));
		form.ch_size = cursor_u64(&c);
	}
	const struct span packed = cursor_rest(&c);
	struct buffer bytes = { 0 };
	if (form.ch_size && form.ch_size / MAX_RATIO < packed.size && form.ch_size < SIZE_MAX / 4 &&
	    expand(form.ch_type, packed, &bytes, (size_t)form.ch_size))
		bytes.size = (size_t)form.ch_size;
	return bytes;
}

Elf_Scn *elf_image_next_debug_section(const struct elf_image *image, const char *name, Elf_Scn *scn)
{
	GElf_Shdr header;
	while ((scn = elf_nextscn(image->elf, scn))) {
		if (!gelf_getshdr(scn, &header) || header.sh_type == SHT_NOBITS)
			continue;
		const char *found = elf_image_section_name(image, &header);
		if (strcmp(found, name) == 0 ||
		    (starts_with(found, ".z") && strcmp(found + 2, name + 1) == 0))
			break;
	}
	return scn;
}

struct span elf_image_contents(const struct elf_image *image, Elf_Scn *scn)
{
	GElf_Shdr header;
	if (!gelf_getshdr(scn, &header))
		return (struct span){ 0 };
	if (!(header.sh_flags & SHF_COMPRESSED) &&
	    !starts_with(elf_image_section_name(image, &header), ".zdebug")) {
		const Elf_Data *data = elf_getdata(scn, NULL);
		return data && data->d_buf ? (struct span){ data->d_buf, data->d_size } :
					     (struct span){ 0 };
	}
	const struct key key = key_number(elf_ndxscn(scn));
	if (table_insert(image->decompressed, key))
		*(struct buffer *)table_find(image->decompressed, key) =
			decompress(image, scn, &header);
	return buffer_span(table_find(image->decompressed, key));
}

const char *elf_image_damaged_section(const struct elf_image *image)
{
	for (uint32_t i = 0; i < image->decompressed->count; i++) {
		const struct buffer *bytes = table_value(image->decompressed, i);
		GElf_Shdr header;
		if (!bytes->size &&
		    gelf_getshdr(elf_getscn(image->elf, table_key(image->decompressed, i)->low),
				 &header))
			return elf_image_section_name(image, &header);
	}
	return NULL;
}
