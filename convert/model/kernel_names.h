/*
 * kernel_names: names for kernel and module addresses, from the first source that is known to
 * describe the recorded kernel: --vmlinux, --kallsyms, the recording, this boot, perf's cache.
 */
#ifndef CONVERT_MODEL_KERNEL_NAMES_H
#define CONVERT_MODEL_KERNEL_NAMES_H

#include <pthread.h>

#include "convert/model/finder.h"
#include "libutil/binary/kallsyms_cache.h"

/* The symbol whose run-time address the kernel's mapping gives, which undoes KASLR. */
struct kernel_anchor {
	bool is_stext;	  /* Else _text. */
	uint64_t address; /* 0 if not known. */
};

/* All zeros is "nothing loaded". */
struct kernel_names {
	const char *cache; /* Its folder, or NULL. */
	struct build *vmlinux;
	uint64_t vmlinux_shift; /* Run-time address minus the source's. */
	bool vmlinux_checked;
	struct kallsyms kallsyms;
	uint64_t kallsyms_shift;
	bool kallsyms_is_given; /* By the user, and not refuted. */
	bool kallsyms_sought;
	bool is_prepared;
	bool is_loading; /* Then `kallsyms` is the loader's, until it is joined. */
	pthread_t loader;
	bool is_unverified;
	const char *problem; /* Why names may be missing, with the remedy; or NULL. */
};

/* Opens the files that the user named, so that a bad one is refused before any work. */
MUST_CHECK struct error *kernel_names_init(struct kernel_names *names, struct catalog *catalog);
void kernel_names_deinit(struct kernel_names *names);

/* Says that a name will be needed, so that a slow source can be read in the meantime. */
void kernel_names_prepare(struct kernel_names *names, struct finder *finder,
			  const struct binary *kernel);

/* `kernel` is the kernel's own binary, `binary` that or a module. NULL if there is no name. */
const char *kernel_names_find(struct kernel_names *names, struct finder *finder,
			      struct kernel_anchor anchor, const struct binary *kernel,
			      const struct binary *binary, uint64_t address, uint64_t *offset);

#endif
