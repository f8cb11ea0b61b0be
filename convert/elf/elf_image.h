/*
 * elf_image: an ELF file of any class, byte order and CPU, mapped into memory. It holds no
 * descriptor. "Address" means the ELF's own, before any load bias.
 * A lack of memory or of descriptors ends the program, so it is never taken for a missing file.
 */
#ifndef CONVERT_ELF_ELF_IMAGE_H
#define CONVERT_ELF_ELF_IMAGE_H

#include <gelf.h>
#include <sys/stat.h>

#include "libutil/binary/build_id.h"
#include "libutil/binary/fingerprint.h"
#include "libutil/buffer.h"
#include "libutil/error.h"
#include "libutil/table.h"

struct segment {
	uint64_t address;
	uint64_t offset;
	uint64_t size;
	bool is_code;
};

struct elf_image {
	Elf *elf;
	GElf_Ehdr header;
	struct span bytes;
	bool is_mapped; /* Else the bytes are from malloc(). */
	char *path;	/* NULL if it has none. */
	struct stat status;
	uint64_t member_start; /* Where it starts in the archive that was mapped; else 0. */
	struct build_id build_id;
	struct fingerprint fingerprint;
	VECTOR(struct segment) segments;
	bool is_debug_only; /* Its code was left out; the segments' offsets are then inferred. */
	struct table *decompressed; /* struct buffer, by section. */
};

MUST_CHECK struct error *elf_image_open(const char *path, struct elf_image **out);
/* The same, but a file smaller than `limit` is copied, so that no later write can reach it. */
MUST_CHECK struct error *elf_image_read(const char *path, uint64_t limit, struct elf_image **out);
/* NULL if it is not there, or no ELF file. */
struct elf_image *elf_image_try(const char *path);
/* Frees `path`, which may be NULL. Returns the file if it is that build, else NULL. */
struct elf_image *elf_image_with_id(char *path, const struct build_id *id,
				    const struct fingerprint *fingerprint);
/* These return NULL if the bytes are no ELF file. The second takes the buffer's contents. */
struct elf_image *elf_image_map(int fd, uint64_t offset, uint64_t size);
struct elf_image *elf_image_adopt(struct buffer *bytes);
/* The ELF file that holds `offset` of an archive, which is `size` bytes of `fd` from `base`; or
 * NULL. */
struct elf_image *elf_image_map_member(int fd, uint64_t base, uint64_t size, uint64_t offset);
struct elf_image *elf_image_open_member(const char *path, uint64_t offset);
void elf_image_destroy(struct elf_image *image); /* Accepts NULL. */

static inline void elf_image_destroyp(struct elf_image **image)
{
	elf_image_destroy(*image);
}

/* True if it has the id, and does not conflict with `fingerprint`, which may be NULL. */
bool elf_image_is_build(const struct elf_image *image, const struct build_id *id,
			const struct fingerprint *fingerprint);
/* False if its file was written to since it was mapped, so that the bytes may be another's. */
bool elf_image_is_intact(const struct elf_image *image);

/* True if a mapping from that file offset is of one of its segments. */
bool elf_image_reaches(const struct elf_image *image, uint64_t offset);
/* False if no segment holds the file offset. */
bool elf_image_address(const struct elf_image *image, uint64_t offset, uint64_t *address);
/* The file's bytes from `address` to the end of its segment; empty if there are none. */
struct span elf_image_bytes_at(const struct elf_image *image, uint64_t address);

/* NULL if there is no such section with contents. `header` may be NULL. */
Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
/* Its bytes as they are in the file; empty if there is none. */
struct span elf_image_section_bytes(const struct elf_image *image, const char *name);
/* As much of that part as the file has. */
struct span elf_image_part(const struct elf_image *image, uint64_t offset, uint64_t size);
NEVER_NULL const char *elf_image_section_name(const struct elf_image *image,
					      const GElf_Shdr *header);

/* The next .debug_ section of that name, compressed or not. `scn` is NULL for the first. */
Elf_Scn *elf_image_next_debug_section(const struct elf_image *image, const char *name,
				      Elf_Scn *scn);
/* Decompressed on first use. Empty if it is damaged, or `scn` is NULL. */
struct span elf_image_contents(const struct elf_image *image, Elf_Scn *scn);
/* The name of one that was asked for and could not be decompressed; or NULL. */
const char *elf_image_damaged_section(const struct elf_image *image);

static inline struct span elf_image_debug_bytes(const struct elf_image *image, const char *name)
{
	return elf_image_contents(image, elf_image_next_debug_section(image, name, NULL));
}

static inline bool elf_image_has_dwarf(const struct elf_image *image)
{
	return elf_image_next_debug_section(image, ".debug_info", NULL);
}

/* True if integers in the file are in the other byte order. */
bool elf_image_is_swapped(const struct elf_image *image);

#endif
