/*
 * records: reads and builds the records other than samples, in this machine's byte order.
 * A parser returns false if the record is too short; its strings point into the record.
 * A builder ends a kernel record with the trailer that `layout` calls for.
 */
#ifndef LIBUTIL_PERF_RECORDS_H
#define LIBUTIL_PERF_RECORDS_H

#include "libutil/binary/build_id.h"
#include "libutil/perf/sample.h"
#include "libutil/table.h"

#define COMM_SIZE 16

/* What a mapping says of its file: a build id, or an inode, or (old MMAP records) nothing. */
struct file_mark {
	struct build_id build_id;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
};

/* PERF_RECORD_MMAP and MMAP2. */
struct mmap_record {
	uint16_t cpumode; /* PERF_RECORD_MISC_USER, _KERNEL, ... */
	bool is_data;	  /* Not executable. */
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	uint32_t prot;
	uint32_t flags;
	struct file_mark mark;
	const char *path;
};

bool mmap_record_parse(struct span record, struct mmap_record *out);
/* Writes MMAP2 if the mark says anything or the mapping has a prot, and MMAP otherwise. */
void mmap_record_put(struct buffer *out, const struct mmap_record *mmap,
		     const struct sample_layout *layout, const struct sample_id *where);
/* Stands for the mark and path together, and is the same in either byte order. */
struct key mmap_record_file_key(const struct mmap_record *mmap);
/* The path without the mark that the kernel adds to a deleted file's; the caller frees it. */
NEVER_NULL char *mmap_plain_path(const char *path);
/* True for memory with no file behind it, where only JIT code can run. */
bool mmap_path_is_anonymous(const char *path);

struct comm_record {
	uint32_t pid;
	uint32_t tid;
	bool is_exec;
	const char *name;
};

bool comm_record_parse(struct span record, struct comm_record *out);
void comm_record_put(struct buffer *out, const struct comm_record *comm,
		     const struct sample_layout *layout, const struct sample_id *where);

/* PERF_RECORD_FORK and EXIT. */
struct task_record {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
	bool is_synthetic; /* A fork that describes a task which was there before. */
};

bool task_record_parse(struct span record, struct task_record *out);
void task_record_put(struct buffer *out, uint32_t type, const struct task_record *task,
		     const struct sample_layout *layout, const struct sample_id *where);

/* A PERF_RECORD_KSYMBOL that names code. It has no time, so it applies before any other. */
void ksymbol_record_put(struct buffer *out, uint64_t start, uint32_t length, const char *name,
			const struct sample_layout *layout, struct sample_id where);

/* The count in a PERF_RECORD_LOST or LOST_SAMPLES. */
uint64_t lost_record_count(struct span record);

/*
 * kprof's own records, for facts that must keep their place in time. Each is a header whose
 * `misc` counts the u64 words that follow, the words, and then bytes.
 */
enum note_type {
	NOTE_FIRST = 0x4b00,
	/* Mapping records were lost from here on: no earlier mapping can be trusted. */
	NOTE_GAP_BEGIN = NOTE_FIRST,
	/* Mapping records that follow are whole again. */
	NOTE_GAP_END,
	/* Whole lines that process `pid` added to its perf map between `time` and `other_time`. */
	NOTE_JIT_LINES,
	/* A blocked thread's stack from `sp` up, read between `other_time` and `time`. */
	NOTE_WAIT_STACK,
	/* Switch records were lost from `time` until `other_time`. */
	NOTE_SWITCHES_LOST,
	/* The Python frames of a thread's samples after `time`, up to `other_time`. */
	NOTE_PYTHON_STACK = 0x4b10,
	/* Those of a blocked thread, read between `other_time` and `time`. */
	NOTE_PYTHON_WAIT,
	/* `sp` bytes of generated code for ELF machine `abi` lie at `ip` since `other_time`. */
	NOTE_JIT_CODE = 0x4b20,
	/* Generated code from `ip` on, read at `other_time`, for the samples after `time`. */
	NOTE_CODE_WINDOW,
	/* The path of the cgroup that process `pid` is in. */
	NOTE_CGROUP = 0x4b30,
	/* The command line of process `pid`, read between `other_time` and `time`. */
	NOTE_CMDLINE = 0x4b40,
};

#define NOTE_MAX_BYTES 65000
/* A window of code starts at a multiple of its step, and serves the samples within that step. */
#define CODE_WINDOW_STEP 128
#define CODE_WINDOW_SIZE 384
#define CODE_WINDOW_LIFE (10 * NS_PER_S)

struct note_record {
	uint64_t time;
	uint64_t other_time;
	uint32_t pid;
	uint32_t tid;
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_*, or 0 if the mapping at `ip` must tell. */
	uint64_t sp;
	uint64_t ip;
	struct span bytes; /* At most NOTE_MAX_BYTES. */
};

bool note_record_parse(struct span record, struct note_record *out);
void note_record_put(struct buffer *out, enum note_type type, const struct note_record *note);

#endif
