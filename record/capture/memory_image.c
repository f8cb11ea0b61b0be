#include "record/capture/memory_image.h"

#include <link.h>
#include <sys/mman.h>

#include "record/os/memory.h"
#include "record/os/proc.h"

#define MAX_IMAGE_SIZE (256 * MIB)
#define MAX_SEGMENTS 64

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Dyn) elf_dynamic;

static bool is_same_file(const struct mmap_record *wanted, const struct mmap_record *found)
{
	CLEANUP(freep) char *wanted_path = mmap_plain_path(wanted->path);
	CLEANUP(freep) char *found_path = mmap_plain_path(found->path);
	return strcmp(wanted_path, found_path) == 0 &&
	       (!wanted->mark.inode || wanted->mark.inode == found->mark.inode);
}

/* Where the start of the file lies, if the mapping is still there; else 0. */
static uint64_t find_header(const char *proc, const struct mmap_record *mmap)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	succeeded(proc_read_maps(proc, mmap->tid, &text));
	struct mmap_record first = { 0 }, line;
	for (char *rest = buffer_text(&text); rest;) {
		if (!proc_parse_mapping(strsep(&rest, "\n"), &line) || !line.mark.inode)
			continue;
		/* A small file's first page may be mapped again for each segment. */
		if (!line.offset && (line.mark.inode != first.mark.inode ||
				     line.start != first.start + first.length))
			first = line;
		else if (line.mark.inode == first.mark.inode)
			first.length = line.start + line.length - first.start;
		if (mmap->start - line.start < line.length)
			return is_same_file(mmap, &line) && line.mark.inode == first.mark.inode ?
				       first.start :
				       0;
	}
	return 0;
}

/* The loader has added the bias to some of the addresses. */
static void restore_dynamic(uint8_t *entries, size_t size, uint64_t bias)
{
	for (elf_dynamic entry; size >= sizeof(entry);
	     entries += sizeof(entry), size -= sizeof(entry)) {
		memcpy(&entry, entries, sizeof(entry));
		if (entry.d_un.d_ptr - bias < MAX_IMAGE_SIZE)
			entry.d_un.d_ptr -= (uintptr_t)bias;
		if (entry.d_tag == DT_DEBUG)
			entry.d_un.d_ptr = 0;
		memcpy(entries, &entry, sizeof(entry));
	}
}

static bool read_segment(const char *proc, uint32_t tid, const elf_segment *segment, uint64_t bias,
			 struct buffer *image)
{
	const bool is_dynamic = segment->p_type == PT_DYNAMIC;
	if (!is_dynamic && segment->p_type != PT_LOAD)
		return true;
	if (segment->p_filesz > MAX_IMAGE_SIZE ||
	    segment->p_offset > MAX_IMAGE_SIZE - segment->p_filesz)
		return false;
	const size_t end = segment->p_offset + segment->p_filesz;
	buffer_put_zeros(image, end - MIN(end, image->size));
	if (!is_dynamic && (segment->p_flags & PF_W))
		return true;
	uint8_t *bytes = image->data + segment->p_offset;
	if (memory_read(proc, tid, segment->p_vaddr + bias, bytes, segment->p_filesz) <
	    segment->p_filesz)
		return false;
	if (is_dynamic)
		restore_dynamic(bytes, segment->p_filesz, bias);
	return true;
}

static bool read_segments(const char *proc, uint32_t tid, uint64_t address, struct buffer *image)
{
	elf_header header;
	elf_segment segments[MAX_SEGMENTS];
	if (memory_read(proc, tid, address, &header, sizeof(header)) < sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ehsize != sizeof(header) ||
	    header.e_phentsize != sizeof(*segments) || header.e_phnum > MAX_SEGMENTS)
		return false;
	const size_t size = header.e_phnum * sizeof(*segments);
	if (memory_read(proc, tid, address + header.e_phoff, segments, size) < size)
		return false;
	const elf_segment *first = segments, *end = segments + header.e_phnum;
	while (first < end && first->p_type != PT_LOAD)
		first++;
	if (first == end || first->p_offset || first->p_filesz < sizeof(header))
		return false;
	for (const elf_segment *segment = segments; segment < end; segment++) {
		if (!read_segment(proc, tid, segment, address - first->p_vaddr, image))
			return false;
	}
	/* Section headers are not loaded. */
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	memcpy(image->data, &header, sizeof(header));
	return true;
}

bool memory_image_read(const char *proc, const struct mmap_record *mmap, struct buffer *image)
{
	const uint64_t address = mmap->flags & MAP_SHARED ? 0 : find_header(proc, mmap);
	/* It may have been unmapped while we read. */
	return address && read_segments(proc, mmap->tid, address, image) &&
	       find_header(proc, mmap) == address;
}
