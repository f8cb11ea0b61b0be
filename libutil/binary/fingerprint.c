#include "libutil/binary/fingerprint.h"

#include <endian.h>
#include <gelf.h>

#include "libutil/os/io.h"
#include "libutil/table.h"

#define TAIL_SIZE (64 * KIB)

static uint64_t digest_layout(Elf *elf)
{
	uint64_t digest = 0;
	GElf_Shdr section;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn));) {
		if (!gelf_getshdr(scn, &section) || !(section.sh_flags & SHF_EXECINSTR) ||
		    !section.sh_size)
			continue;
		const uint64_t place[] = { htole64(section.sh_addr), htole64(section.sh_size) };
		/* A sum, as the sections' order may change. */
		digest += key_bytes(place, sizeof(place), 0).low;
	}
	return digest;
}

static uint64_t digest_tail(struct span bytes)
{
	const size_t size = (size_t)MIN(bytes.size, TAIL_SIZE);
	return key_bytes(bytes.data + bytes.size - size, size, 0).low;
}

struct fingerprint fingerprint_of_file(int fd, uint64_t size)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	struct fingerprint fingerprint = { .size = size, .layout = digest_layout(elf) };
	elf_end(elf);
	const size_t wanted = (size_t)MIN(size, TAIL_SIZE);
	CLEANUP(freep) uint8_t *tail = must_realloc(NULL, TAIL_SIZE, 1);
	size_t got;
	if (succeeded(io_read_at(fd, "a binary", size - wanted, tail, wanted, &got)))
		fingerprint.tail = digest_tail((struct span){ tail, got });
	return fingerprint;
}

struct fingerprint fingerprint_of_image(Elf *elf, struct span bytes)
{
	return (struct fingerprint){ bytes.size, digest_layout(elf), digest_tail(bytes) };
}

static bool digests_differ(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

bool fingerprints_conflict(const struct fingerprint *a, const struct fingerprint *b)
{
	return digests_differ(a->layout, b->layout) ||
	       (a->size == b->size && digests_differ(a->tail, b->tail));
}

struct build_id fingerprint_as_id(const struct fingerprint *fingerprint)
{
	const uint64_t words[] = { htole64(fingerprint->layout), htole64(fingerprint->tail) };
	return build_id_from_bytes((struct span){ (const uint8_t *)words, sizeof(words) });
}
