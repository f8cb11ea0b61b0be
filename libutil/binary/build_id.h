/*
 * build_id: the GNU build id of an ELF file. All zeros is "none".
 */
#ifndef LIBUTIL_BINARY_BUILD_ID_H
#define LIBUTIL_BINARY_BUILD_ID_H

#include "libutil/base.h"

#define BUILD_ID_MAX 64
/* The kernel's records and perf's files hold no more than this of an id. */
#define BUILD_ID_PERF_MAX 20

/* What perf calls the binaries that have a build id, but no file. */
#define KERNEL_NAME "[kernel.kallsyms]"
#define VDSO_NAME "[vdso]"

struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX]; /* Zeros after `size`. */
};

struct build_id_text {
	char text[BUILD_ID_MAX * 2 + 1];
};

/* An id that is all zeros, or longer than BUILD_ID_MAX, is none. */
struct build_id build_id_from_bytes(struct span bytes);
/* From a run of ELF notes in this machine's byte order, such as /sys/kernel/notes. */
struct build_id build_id_from_notes(struct span notes);
struct build_id build_id_from_file(int fd);
struct build_id build_id_from_image(struct span image);

struct Elf;
struct build_id build_id_from_elf(struct Elf *elf);

/* As much of the id as perf keeps. */
struct build_id build_id_for_perf(const struct build_id *id);
/* True if `recorded` is `actual`, or what perf keeps of it. "None" matches nothing. */
bool build_id_matches(const struct build_id *recorded, const struct build_id *actual);
struct build_id_text build_id_hex(const struct build_id *id);

#endif
