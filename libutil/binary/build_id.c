#include "libutil/binary/build_id.h"

#include <gelf.h>
#include <stdio.h>

#include "libutil/cursor.h"

#define MAX_NOTE_BYTES MIB

struct build_id build_id_from_bytes(struct span bytes)
{
	static const uint8_t zeros[BUILD_ID_MAX];
	struct build_id id = { 0 };
	if (bytes.size && bytes.size <= BUILD_ID_MAX &&
	    memcmp(bytes.data, zeros, bytes.size) != 0) {
		id.size = (uint8_t)bytes.size;
		memcpy(id.bytes, bytes.data, bytes.size);
	}
	return id;
}

struct build_id build_id_from_notes(struct span notes)
{
	struct cursor c = cursor_over(notes, false);
	while (cursor_left(&c)) {
		const uint32_t name_size = cursor_u32(&c);
		const uint32_t size = cursor_u32(&c);
		const uint32_t type = cursor_u32(&c);
		const struct span name = cursor_bytes(&c, ALIGN_UP((uint64_t)name_size, 4));
		const struct span bytes = cursor_bytes(&c, size);
		if (!c.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name.data, ELF_NOTE_GNU, name_size) == 0)
			return build_id_from_bytes(bytes);
		cursor_skip(&c, ALIGN_UP((uint64_t)size, 4) - size);
	}
	return (struct build_id){ 0 };
}

static struct build_id from_note_data(const Elf_Data *data)
{
	if (!data || !data->d_buf)
		return (struct build_id){ 0 };
	return build_id_from_notes((struct span){ data->d_buf, data->d_size });
}

struct build_id build_id_from_elf(Elf *elf)
{
	struct build_id id = { 0 };
	/* Sections come first, as the segments of a debug-only file point at other bytes. */
	GElf_Shdr section;
	for (Elf_Scn *scn = NULL; !id.size && (scn = elf_nextscn(elf, scn));) {
		if (gelf_getshdr(scn, &section) && section.sh_type == SHT_NOTE &&
		    section.sh_size <= MAX_NOTE_BYTES)
			id = from_note_data(elf_getdata(scn, NULL));
	}
	GElf_Phdr segment;
	for (int i = 0; !id.size && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_NOTE && segment.p_filesz <= MAX_NOTE_BYTES)
			id = from_note_data(elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
								 (size_t)segment.p_filesz,
								 ELF_T_NHDR));
	}
	return id;
}

static struct build_id read_and_end(Elf *elf)
{
	const struct build_id id = elf ? build_id_from_elf(elf) : (struct build_id){ 0 };
	elf_end(elf);
	return id;
}

struct build_id build_id_from_file(int fd)
{
	elf_version(EV_CURRENT);
	return read_and_end(elf_begin(fd, ELF_C_READ, NULL));
}

struct build_id build_id_from_image(struct span image)
{
	/* libelf may write to an image in memory. */
	CLEANUP(freep) char *copy = must_calloc(image.size, 1);
	memcpy(copy, image.data, image.size);
	elf_version(EV_CURRENT);
	return read_and_end(elf_memory(copy, image.size));
}

struct build_id build_id_for_perf(const struct build_id *id)
{
	return build_id_from_bytes((struct span){ id->bytes, MIN(id->size, BUILD_ID_PERF_MAX) });
}

bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
	/* Old perf files pad a short id with zeros and do not say how long it was. */
	const size_t length =
		recorded->size == BUILD_ID_PERF_MAX ? BUILD_ID_PERF_MAX : BUILD_ID_MAX;
	return recorded->size && actual->size &&
	       memcmp(recorded->bytes, actual->bytes, length) == 0;
}

struct build_id_text build_id_hex(const struct build_id *id)
{
	struct build_id_text hex = { "" };
	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}
