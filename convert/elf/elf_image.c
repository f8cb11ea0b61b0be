#include "convert/elf/elf_image.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "libutil/binary/archive.h"
#include "libutil/os/io.h"

#define MAX_SEGMENTS 1024

static bool lacks_code(const struct elf_image *image)
{
	bool lacks = false;
	GElf_Shdr section;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn));) {
		if (!gelf_getshdr(scn, &section) || !(section.sh_flags & SHF_EXECINSTR))
			continue;
		if (section.sh_type != SHT_NOBITS)
			return false;
		lacks = true;
	}
	return lacks;
}

static void read_segments(struct elf_image *image)
{
	uint64_t end = 0;
	GElf_Phdr load;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(image->elf, i, &load); i++) {
		if (load.p_type != PT_LOAD)
			continue;
		/* Linkers put a segment at the first free offset that agrees with its address. */
		if (image->is_debug_only && load.p_filesz < load.p_memsz) {
			load.p_offset = end + (load.p_vaddr - end) % MAX(load.p_align, 1);
			load.p_filesz = load.p_memsz;
		}
		end = load.p_offset + load.p_filesz;
		VECTOR_PUSH(&image->segments,
			    (struct segment){ load.p_vaddr, load.p_offset, load.p_filesz,
					      load.p_flags & PF_X });
	}
}

static struct elf_image *from_memory(void *data, size_t size, bool is_mapped)
{
	CLEANUP(elf_image_destroyp) struct elf_image *image = must_calloc(1, sizeof(*image));
	image->bytes = (struct span){ data, size };
	image->is_mapped = is_mapped;
	elf_version(EV_CURRENT);
	image->decompressed = must_calloc(1, sizeof(*image->decompressed));
	table_init(image->decompressed, sizeof(struct buffer));
	errno = 0;
	image->elf = elf_memory(data, size);
	if (!image->elf || elf_kind(image->elf) != ELF_K_ELF ||
	    !gelf_getehdr(image->elf, &image->header)) {
		exit_if_exhausted(errno);
		return NULL;
	}
	image->build_id = build_id_from_elf(image->elf);
	image->is_debug_only = lacks_code(image);
	image->fingerprint = fingerprint_of_image(image->elf, image->bytes);
	/* It can have its binary's size only by chance. */
	if (image->is_debug_only)
		image->fingerprint.tail = 0;
	read_segments(image);
	return TAKE(image);
}

struct elf_image *elf_image_map(int fd, uint64_t offset, uint64_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	/* Writable, as libelf changes headers in place when it decompresses a section. */
	void *data = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
			  fd, (off_t)offset);
	if (data != MAP_FAILED)
		return from_memory(data, (size_t)size, true);
	exit_if_exhausted(errno);
	return NULL;
}

struct elf_image *elf_image_map_member(int fd, uint64_t base, uint64_t size, uint64_t offset)
{
	const uint64_t start = offset < size ? archive_member_at(fd, base, offset) : 0;
	CLEANUP(elf_image_destroyp) struct elf_image *image =
		start ? elf_image_map(fd, base + start, size - start) : NULL;
	if (!image)
		return NULL;
	image->member_start = start;
	return elf_image_reaches(image, offset) ? TAKE(image) : NULL;
}

struct elf_image *elf_image_open_member(const char *path, uint64_t offset)
{
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, path, 0, &status);
	struct elf_image *image =
		fd < 0 ? NULL : elf_image_map_member(fd, 0, (uint64_t)status.st_size, offset);
	if (image) {
		image->path = must_strdup(path);
		image->status = status;
	}
	return image;
}

struct elf_image *elf_image_adopt(struct buffer *bytes)
{
	const struct buffer taken = *bytes;
	*bytes = (struct buffer){ 0 };
	return from_memory(taken.data, taken.size, false);
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
	return timespec_ns(now->st_ctim) == timespec_ns(then->st_ctim) &&
	       now->st_size == then->st_size;
}

/* NULL if the file changed meanwhile, too. */
static struct elf_image *read_whole(int fd, const struct stat *status)
{
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	const size_t size = (size_t)status->st_size;
	struct stat after;
	if (!succeeded(io_read_at(fd, "a binary", 0, buffer_reserve(&bytes, size), size,
				  &bytes.size)) ||
	    fstat(fd, &after) < 0 || !is_unchanged(status, &after))
		return NULL;
	return elf_image_adopt(&bytes);
}

struct error *elf_image_open(const char *path, struct elf_image **out)
{
	return elf_image_read(path, 0, out);
}

struct error *elf_image_read(const char *path, uint64_t limit, struct elf_image **out)
{
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, path, 0, &status);
	if (fd < 0)
		exit_if_exhausted(errno);
	if (fd < 0)
		return errno == EINVAL ? error_new("%s is not a regular file", path) :
					 error_from_errno(errno, "cannot open %s", path);
	const uint64_t size = (uint64_t)status.st_size;
	errno = 0;
	*out = size < limit ? read_whole(fd, &status) : elf_image_map(fd, 0, size);
	if (!*out && errno && size)
		return error_from_errno(errno, "cannot read %s", path);
	if (!*out)
		return error_new("%s is not an ELF file", path);
	(*out)->path = must_strdup(path);
	(*out)->status = status;
	return NULL;
}

struct elf_image *elf_image_try(const char *path)
{
	struct elf_image *image = NULL;
	return succeeded(elf_image_open(path, &image)) ? image : NULL;
}

bool elf_image_is_build(const struct elf_image *image, const struct build_id *id,
			const struct fingerprint *fingerprint)
{
	return build_id_matches(id, &image->build_id) &&
	       !(fingerprint && fingerprints_conflict(fingerprint, &image->fingerprint));
}

struct elf_image *elf_image_with_id(char *path, const struct build_id *id,
				    const struct fingerprint *fingerprint)
{
	CLEANUP(freep) char *owned = path;
	CLEANUP(elf_image_destroyp) struct elf_image *image = owned ? elf_image_try(owned) : NULL;
	return image && elf_image_is_build(image, id, fingerprint) ? TAKE(image) : NULL;
}

void elf_image_destroy(struct elf_image *image)
{
	if (!image)
		return;
	for (uint32_t i = 0; i < image->decompressed->count; i++)
		buffer_deinit(table_value(image->decompressed, i));
	table_deinit(image->decompressed);
	free(image->decompressed);
	elf_end(image->elf);
	if (image->is_mapped)
		munmap((void *)image->bytes.data, image->bytes.size);
	else
		free((void *)image->bytes.data);
	VECTOR_FREE(&image->segments);
	free(image->path);
	free(image);
}

bool elf_image_is_intact(const struct elf_image *image)
{
	const struct stat *then = &image->status;
	struct stat now;
	/* A file that was deleted or replaced lives on, unchanged, in our mapping. */
	if (!image->path || !image->is_mapped || stat(image->path, &now) < 0 ||
	    !is_same_inode(&now, then))
		return true;
	return is_unchanged(then, &now);
}

bool elf_image_reaches(const struct elf_image *image, uint64_t offset)
{
	VECTOR_FOR_EACH (segment, &image->segments) {
		if (offset - image->member_start < segment->offset + segment->size)
			return true;
	}
	return false;
}

bool elf_image_address(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
	offset -= image->member_start;
	const struct segment *found = NULL;
	VECTOR_FOR_EACH (segment, &image->segments) {
		if (offset - segment->offset < segment->size && (!found || !found->is_code))
			found = segment;
	}
	if (found)
		*address = found->address + (offset - found->offset);
	return found;
}

struct span elf_image_part(const struct elf_image *image, uint64_t offset, uint64_t size)
{
	if (offset >= image->bytes.size)
		return (struct span){ 0 };
	return (struct span){ image->bytes.data + offset,
			      (size_t)MIN(size, image->bytes.size - offset) };
}

struct span elf_image_bytes_at(const struct elf_image *image, uint64_t address)
{
	VECTOR_FOR_EACH (segment, &image->segments) {
		const uint64_t into = address - segment->address;
		if (into < segment->size && !image->is_debug_only)
			return elf_image_part(image, segment->offset + into, segment->size - into);
	}
	return (struct span){ 0 };
}

const char *elf_image_section_name(const struct elf_image *image, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(image->elf, &names) == 0 ?
				   elf_strptr(image->elf, names, header->sh_name) :
				   NULL;
	return name ? name : "";
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
	GElf_Shdr section;
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(image->elf, scn));) {
		if (gelf_getshdr(scn, &section) && section.sh_type != SHT_NOBITS &&
		    strcmp(elf_image_section_name(image, &section), name) == 0) {
			if (header)
				*header = section;
			return scn;
		}
	}
	return NULL;
}

struct span elf_image_section_bytes(const struct elf_image *image, const char *name)
{
	GElf_Shdr header;
	if (!elf_image_section(image, name, &header))
		return (struct span){ 0 };
	return elf_image_part(image, header.sh_offset, header.sh_size);
}

bool elf_image_is_swapped(const struct elf_image *image)
{
	return (image->header.e_ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
}
