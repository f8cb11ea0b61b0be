#include "convert/elf/elf_dynamic.h"

#include "libutil/cursor.h"

static Elf_Data *data_at(const struct elf_image *image, uint64_t address, uint64_t count,
			 Elf_Type type)
{
	const struct span bytes = elf_image_bytes_at(image, address);
	const size_t size = gelf_fsize(image->elf, type, 1, EV_CURRENT);
	if (!address || !size || !count || count > bytes.size / size)
		return NULL;
	return elf_getdata_rawchunk(image->elf, bytes.data - image->bytes.data,
				    (size_t)count * size, type);
}

static Elf_Data *dynamic_entries(const struct elf_image *image)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
		if (header.p_type == PT_DYNAMIC)
			return data_at(image, header.p_vaddr,
				       header.p_filesz /
					       gelf_fsize(image->elf, ELF_T_DYN, 1, EV_CURRENT),
				       ELF_T_DYN);
	}
	return NULL;
}

/* 0 if there is no such entry. */
static uint64_t value_of(Elf_Data *entries, int64_t tag)
{
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

/* The last symbol is the one that ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(struct cursor c, size_t word_size)
{
	const uint32_t buckets = cursor_u32(&c), first = cursor_u32(&c), filter = cursor_u32(&c);
	cursor_skip(&c, sizeof(uint32_t));
	cursor_array(&c, filter, word_size);
	uint64_t last = 0;
	for (uint32_t i = 0; i < buckets && !c.overrun; i++) {
		const uint32_t start = cursor_u32(&c);
		last = MAX(last, start);
	}
	if (last < first)
		return 0;
	cursor_array(&c, last - first, sizeof(uint32_t));
	while (!(cursor_u32(&c) & 1) && !c.overrun)
		last++;
	return c.overrun ? 0 : last + 1;
}

/* Only the hash tables tell how many symbols there are. */
static uint64_t count_symbols(const struct elf_image *image, Elf_Data *entries)
{
	const uint64_t gnu = value_of(entries, DT_GNU_HASH);
	const uint64_t table = gnu ? gnu : value_of(entries, DT_HASH);
	if (!table)
		return 0;
	struct cursor c =
		cursor_over(elf_image_bytes_at(image, table), elf_image_is_swapped(image));
	if (gnu)
		return count_by_gnu_hash(c, gelf_fsize(image->elf, ELF_T_ADDR, 1, EV_CURRENT));
	cursor_skip(&c, sizeof(uint32_t));
	return cursor_u32(&c);
}

struct elf_dynamic elf_dynamic_find(const struct elf_image *image)
{
	Elf_Data *entries = dynamic_entries(image);
	const uint64_t count = count_symbols(image, entries);
	struct span names = elf_image_bytes_at(image, value_of(entries, DT_STRTAB));
	names.size = (size_t)MIN(names.size, value_of(entries, DT_STRSZ));
	return (struct elf_dynamic){
		data_at(image, value_of(entries, DT_SYMTAB), count, ELF_T_SYM),
		data_at(image, value_of(entries, DT_VERSYM), count, ELF_T_HALF), names
	};
}
