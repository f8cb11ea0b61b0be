/*
 * facts: the bodies of the blocks that hold no records, each writer beside its reader.
 * A body of a list type is entries up to its end. A reader returns false if it is cut short.
 */
#ifndef LIBUTIL_STREAM_FACTS_H
#define LIBUTIL_STREAM_FACTS_H

#include "libutil/binary/fingerprint.h"
#include "libutil/binary/symtab.h"
#include "libutil/perf/event_table.h"

/* BLOCK_EVENTS, a list. An event may come again, with more ids. */
struct event_fact {
	uint32_t index;
	uint32_t leader;
	bool is_off_cpu;
	const char *name;
	struct span attr; /* Both in the stream's byte order. */
	struct span ids;
};

void event_fact_put(struct buffer *body, const struct event *event, size_t first_id,
		    size_t id_count);
bool event_fact_parse(struct cursor *body, struct event_fact *out);

/* BLOCK_TOTALS, a list. */
void totals_fact_put(struct buffer *body, uint32_t event_index, const struct event_totals *totals);
bool totals_fact_parse(struct cursor *body, uint32_t *event_index, struct event_totals *out);

/* BLOCK_ROUND */
struct round_fact {
	uint64_t complete_before; /* No later block holds a record older than this. */
	uint64_t now;		  /* No earlier block holds a record newer than this. */
};

void round_fact_put(struct buffer *body, const struct round_fact *round);
bool round_fact_parse(struct cursor *body, struct round_fact *out);

/* BLOCK_END */
struct end_fact {
	uint64_t time;	    /* When sampling stopped. */
	bool command_ended; /* If not, the rest is zero. */
	uint32_t wait_status;
	uint64_t user_ns; /* Of the command and the children that it waited for. */
	uint64_t system_ns;
};

void end_fact_put(struct buffer *body, const struct end_fact *end);
bool end_fact_parse(struct cursor *body, struct end_fact *out);

/* BLOCK_IDENTITIES, a list: what the recorder saw of a mapped file while it was there. */
struct identity_fact {
	struct key file; /* mmap_record_file_key() of its mappings. */
	struct build_id build_id;
	uint64_t size;
	uint64_t mtime_ns;
};

void identity_fact_put(struct buffer *body, const struct identity_fact *identity);
bool identity_fact_parse(struct cursor *body, struct identity_fact *out);
/* The file's id in the build-id cache: its build id, or one made from the rest if it has none. */
struct build_id identity_cache_id(const struct identity_fact *identity);

/* In the stream, a file's fingerprint is one more identity, under a key made from the file's. */
struct key fingerprint_key(struct key file);
struct identity_fact fingerprint_as_fact(const struct fingerprint *fingerprint, struct key file);
/* `fact` may be NULL. */
struct fingerprint fingerprint_from_fact(const struct identity_fact *fact);

/* What could be read of a file from a process's memory goes under a key of its own. */
static inline struct key memory_image_key(struct key file)
{
	return key_pair(file.high, ~file.low);
}

/* BLOCK_FILE: one piece of a mapped file. Pieces come in order. */
struct file_fact {
	struct key file;
	uint64_t size;
	uint64_t offset;
	struct span bytes;
};

#define FILE_FACT_MAX_BYTES (MIB - 4 * KIB)
void file_fact_put(struct buffer *body, const struct file_fact *piece);
bool file_fact_parse(struct cursor *body, struct file_fact *out);

/* BLOCK_FORGOTTEN, a list: a file that no later mapping is of, unless it is identified again. */
struct forgotten_fact {
	uint64_t time;
	struct key file;
};

void forgotten_fact_put(struct buffer *body, const struct forgotten_fact *fact);
bool forgotten_fact_parse(struct cursor *body, struct forgotten_fact *out);

/* BLOCK_KERNEL_SYMBOLS, a list. */
void symbol_fact_put(struct buffer *body, const struct symbol *symbol);
bool symbol_fact_parse(struct cursor *body, struct symbol *out);

#endif
