/*
 * binary: one thing that code ran from, and what one input knows of its identity.
 * Two different files at one path are two binaries. A pointer to one is valid until a sweep.
 */
#ifndef CONVERT_MODEL_BINARY_H
#define CONVERT_MODEL_BINARY_H

#include "convert/catalog/catalog.h"
#include "convert/core/recording.h"

#define UNKNOWN_NAME "[unknown]"

enum binary_kind {
	BINARY_UNKNOWN, /* No mapping holds the address. */
	BINARY_ANONYMOUS,
	BINARY_FILE, /* The vdso too. */
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_GENERATED,   /* A function that the kernel made, such as a BPF program; its name is
			       known. */
	BINARY_INTERPRETED, /* See interpreted.h. */
	BINARY_OPAQUE,	    /* Has a name and no more: a guest's kernel, [vsyscall]. */
};

/* How the search for a binary's file went. */
enum file_state {
	FILE_NOT_SOUGHT,
	FILE_PROVEN,
	FILE_UNVERIFIED, /* The input has no identity for it, so the file at its path is used. */
	FILE_MISSING,
	FILE_UNREADABLE,
	FILE_FAILED,	   /* Opening or reading it gave `errnum`. */
	FILE_NOT_ELF,	   /* And the input does not say that it was one. */
	FILE_DIFFERENT,	   /* Another file has its path now. */
	FILE_UNIDENTIFIED, /* The recorder could not open it in time. */
};

struct binary {
	uint32_t index;
	enum binary_kind kind;
	char *name;	       /* As reports show it. */
	char *path;	       /* As perf.data has it. */
	struct file_mark mark; /* With the whole build id, if one is known. */
	bool has_identity;
	struct identity_fact identity;
	struct fingerprint fingerprint;
	VECTOR(struct key) file_keys; /* Under which its bytes may be embedded. */
	bool shares_path; /* With another inode, so an id listed for the path proves nothing. */
	bool is_supplied; /* The user named it with --elf. */
	struct {
		uint64_t start, length, offset, time;
	} first_mapping;
	bool is_settled; /* It is a sum's: its file was sought for the inputs, and is not again. */
	bool has_given_names;
	uint64_t needed_at;	 /* See binaries_sweep(). */
	bool is_interpreter;	 /* Python frames have stood in for some of its own. */
	bool is_hit;		 /* A sample or a frame fell in it. */
	uint32_t whole_location; /* For model_whole_binary(); an id plus one. */

	enum file_state state;
	int errnum;
	struct build *build; /* Its file, once that is found. */
	uint64_t checked_at; /* When the unwinder last made sure that the file is unchanged. */
	bool had_come;	     /* Its embedded copy, when it was last sought. */
	bool is_embedded;    /* The file came in the stream. */
	VECTOR(struct build *) stale_builds; /* Written over; others may still point into them. */
};

struct binaries {
	const struct recording *recording;
	VECTOR(struct binary *) list;
	struct table by_key;
	struct table by_path; /* The first with an inode. */
};

void binaries_init(struct binaries *binaries, const struct recording *recording);
void binaries_deinit(struct binaries *binaries);

/* One that has no file. */
NEVER_NULL struct binary *binaries_named(struct binaries *binaries, enum binary_kind kind,
					 const char *name);
NEVER_NULL struct binary *binaries_mapped(struct binaries *binaries, const struct mmap_record *mmap,
					  uint64_t time);

/* A file in a sum. `identity` tells it from others of its path. */
NEVER_NULL struct binary *binaries_settled(struct binaries *binaries, const char *path,
					   struct key identity);
/* Destroys those that were last needed before `time`, and numbers the rest anew. */
void binaries_sweep(struct binaries *binaries, uint64_t time);

/* The id that the recording gives for the binary; none if it gives none. */
const struct build_id *binary_recorded_id(const struct binaries *binaries,
					  const struct binary *binary);

static inline bool binary_is_in_kernel(const struct binary *binary)
{
	return binary->kind == BINARY_KERNEL || binary->kind == BINARY_MODULE ||
	       binary->kind == BINARY_GENERATED;
}

#endif
