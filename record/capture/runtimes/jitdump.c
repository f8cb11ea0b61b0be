/*
 * Follows the jit-PID.dump that a process maps, and passes each load or move of code on as a note
 * that bears its time.
 */
#include "libutil/binary/jitdump.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/capture/runtimes/runtime.h"

/* A poll must not hold up draining; the last one only has to end. */
#define RECORDS_A_POLL 4096
#define RECORDS_AT_EXIT (4 * MIB)
/* The rest of a longer record is code, or more lines than a note holds. */
#define MAX_READ MIB
/* How long after its time a record may reach the file, and still take its place among samples. */
#define PROMPT_WRITER_LAG (50 * NS_PER_MS)
#define BUFFERING_WRITER_LAG (10 * NS_PER_S)

/* Where in the file the records of one piece of code are; 0 for none. */
struct offsets {
	uint64_t load, lines, unwinding;
};

struct dump {
	uint32_t pid;
	int fd;
	bool has_header;
	struct jitdump_header header;
	uint64_t offset;
	uint64_t earliest; /* No note of it may be older. */
	uint64_t born;
	struct offsets pending;
	struct table loaded; /* struct offsets, by address, for a move to repeat. */
};

struct dumps {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table by_pid;
	struct buffer current, load, lines, unwinding, code;
};

static struct dumps *dumps_of(const struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct dumps, runtime);
}

static struct span read_at(const struct dump *dump, uint64_t offset, size_t size,
			   struct buffer *into)
{
	size_t got = 0;
	uint8_t *bytes = buffer_reserve(into, size);
	succeeded(io_read_at(dump->fd, "a jitdump", offset, bytes, size, &got));
	return (struct span){ bytes, got };
}

static struct span read_record(const struct dump *dump, uint64_t offset, struct buffer *into)
{
	struct jitdump_prefix prefix;
	if (!offset ||
	    !jitdump_parse_prefix(read_at(dump, offset, JITDUMP_PREFIX_SIZE, into), &prefix))
		return (struct span){ 0 };
	return read_at(dump, offset, MIN(prefix.size, MAX_READ), into);
}

static void put_code(struct dumps *dumps, const struct dump *dump, const struct offsets *at,
		     const struct jitdump_place *place, uint64_t time)
{
	const struct jitdump_records records = {
		read_record(dump, at->load, &dumps->load),
		read_record(dump, at->lines, &dumps->lines),
		read_record(dump, at->unwinding, &dumps->unwinding),
	};
	if (!jitdump_describe(&dump->header, &records, NOTE_MAX_BYTES, &dumps->code))
		return;
	/* Of a time on another clock, we know only that it has passed. */
	const uint64_t now = monotonic_ns();
	const bool is_ours = !dump->header.counts_cycles && time >= dump->born && time <= now;
	const struct note_record note = {
		.time = is_ours ? MAX(time, dump->earliest) : dump->earliest,
		.other_time = is_ours ? time : now,
		.pid = dump->pid,
		.tid = dump->pid,
		.abi = dump->header.machine,
		.sp = place->size,
		.ip = place->address,
		.bytes = buffer_span(&dumps->code),
	};
	note_record_put(round_builder_sideband(dumps->host->rounds), NOTE_JIT_CODE, &note);
}

static void take_place(struct dumps *dumps, struct dump *dump, const struct jitdump_prefix *prefix)
{
	struct offsets at = { dump->offset, dump->pending.lines, dump->pending.unwinding };
	if (prefix->type == JITDUMP_LOAD)
		dump->pending = (struct offsets){ 0 };
	struct jitdump_place place;
	/* A child that has inherited the file writes of its own memory. */
	if (!jitdump_parse_place(read_record(dump, dump->offset, &dumps->current), &place) ||
	    place.pid != dump->header.pid)
		return;
	if (prefix->type == JITDUMP_MOVE) {
		const struct offsets *known =
			table_find(&dump->loaded, key_number(place.moved_from));
		if (!known)
			return;
		at = *known;
		table_remove(&dump->loaded, key_number(place.moved_from));
	}
	*(struct offsets *)table_ensure(&dump->loaded, key_number(place.address)) = at;
	put_code(dumps, dump, &at, &place, prefix->time);
}

/* False if the next record is not whole yet. */
static bool take_record(struct dumps *dumps, struct dump *dump, uint64_t file_size)
{
	struct jitdump_prefix prefix;
	if (dump->offset >= file_size ||
	    !jitdump_parse_prefix(read_at(dump, dump->offset, JITDUMP_PREFIX_SIZE, &dumps->current),
				  &prefix) ||
	    prefix.size > file_size - dump->offset)
		return false;
	if (prefix.type == JITDUMP_LINES)
		dump->pending.lines = dump->offset;
	else if (prefix.type == JITDUMP_UNWINDING)
		dump->pending.unwinding = dump->offset;
	else if (prefix.type == JITDUMP_LOAD || prefix.type == JITDUMP_MOVE)
		take_place(dumps, dump, &prefix);
	dump->offset += prefix.size;
	return true;
}

static void poll_dump(struct dumps *dumps, struct dump *dump, size_t budget)
{
	const uint64_t now = monotonic_ns();
	struct stat status = { 0 };
	fstat(dump->fd, &status);
	if (!dump->has_header) {
		dump->has_header = jitdump_parse_header(
			read_at(dump, 0, JITDUMP_HEADER_SIZE, &dumps->current), &dump->header);
		dump->offset = dump->header.size;
	}
	while (dump->has_header && budget && take_record(dumps, dump, (uint64_t)status.st_size))
		budget--;
	/* V8 and CPython write only full buffers, which end inside a record. */
	const bool is_prompt = dump->has_header && dump->offset == (uint64_t)status.st_size;
	const uint64_t lag = is_prompt ? PROMPT_WRITER_LAG : BUFFERING_WRITER_LAG;
	if (now > lag)
		dump->earliest = MAX(dump->earliest, now - lag);
}

/* Takes `path`. */
static int open_if_mapped(char *path, const struct mmap_record *mmap)
{
	struct stat status;
	const int fd = io_open_regular(AT_FDCWD, path, 0, &status);
	free(path);
	if (fd < 0 || status.st_ino == mmap->mark.inode)
		return fd;
	closep(&fd);
	return -1;
}

static int open_dump(const char *proc, const struct mmap_record *mmap)
{
	int fd = open_if_mapped(must_format("%s/%u/root%s", proc, mmap->tid, mmap->path), mmap);
	/* The process may be gone, or the file deleted. */
	if (fd < 0)
		fd = open_if_mapped(must_strdup(mmap->path), mmap);
	if (fd < 0)
		fd = open_if_mapped(must_format("%s/%u/map_files/%" PRIx64 "-%" PRIx64, proc,
						mmap->pid, mmap->start, mmap->start + mmap->length),
				    mmap);
	return fd;
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	struct dumps *dumps = dumps_of(self);
	const struct mmap_record *mmap = code->mmap;
	if (code->is_binary || fnmatch("jit-[0-9]*.dump*", basename(mmap->path), 0) != 0 ||
	    table_find(&dumps->by_pid, key_number(mmap->pid)))
		return;
	struct dump dump = { .pid = mmap->pid,
			     .fd = open_dump(dumps->host->proc, mmap),
			     .earliest = code->time + 1,
			     .born = code->born };
	if (dump.fd < 0) {
		log_note("cannot open %s, so the code that it names has no names", mmap->path);
		return;
	}
	table_init(&dump.loaded, sizeof(struct offsets));
	*(struct dump *)table_ensure(&dumps->by_pid, key_number(mmap->pid)) = dump;
}

/* What the child inherits goes ahead of the fork, for those who do not sort by time. */
static void forked(struct runtime *self, uint32_t parent_pid, uint32_t pid, uint64_t time)
{
	(void)pid;
	(void)time;
	struct dump *parent = table_find(&dumps_of(self)->by_pid, key_number(parent_pid));
	if (parent)
		poll_dump(dumps_of(self), parent, RECORDS_A_POLL);
}

static void ended(struct runtime *self, uint32_t pid)
{
	struct dumps *dumps = dumps_of(self);
	struct dump *dump = table_find(&dumps->by_pid, key_number(pid));
	if (!dump)
		return;
	poll_dump(dumps, dump, RECORDS_AT_EXIT);
	closep(&dump->fd);
	table_deinit(&dump->loaded);
	table_remove(&dumps->by_pid, key_number(pid));
}

static void poll_all(struct runtime *self)
{
	struct dumps *dumps = dumps_of(self);
	for (uint32_t i = 0; i < dumps->by_pid.count; i++)
		poll_dump(dumps, table_value(&dumps->by_pid, i), RECORDS_A_POLL);
}

static uint64_t polled_until(const struct runtime *self)
{
	const struct table *all = &dumps_of(self)->by_pid;
	uint64_t oldest = UINT64_MAX;
	for (uint32_t i = 0; i < all->count; i++)
		oldest = MIN(oldest, ((const struct dump *)table_value(all, i))->earliest);
	return oldest;
}

static void destroy(struct runtime *self)
{
	struct dumps *dumps = dumps_of(self);
	table_deinit(&dumps->by_pid);
	buffer_deinit(&dumps->current);
	buffer_deinit(&dumps->load);
	buffer_deinit(&dumps->lines);
	buffer_deinit(&dumps->unwinding);
	buffer_deinit(&dumps->code);
	free(dumps);
}

struct runtime *jitdump_create(const struct runtime_host *host)
{
	struct dumps *dumps = must_calloc(1, sizeof(*dumps));
	dumps->runtime = (struct runtime){ .mapped = mapped,
					   .forked = forked,
					   .ended = ended,
					   .poll = poll_all,
					   .polled_until = polled_until,
					   .destroy = destroy };
	dumps->host = host;
	table_init(&dumps->by_pid, sizeof(struct dump));
	return &dumps->runtime;
}
