#include "libutil/perf/records.h"

#include <endian.h>
#include <limits.h>
#include <sys/mman.h>

#define NOTE_WORDS 8

static void finish_with_name(struct buffer *out, size_t start, const char *name,
			     const struct sample_layout *layout, const struct sample_id *where)
{
	/* Longer than any path that the kernel gives, and short enough for a record. */
	buffer_put(out, name, strnlen(name, (size_t)8 * PATH_MAX));
	buffer_put_u8(out, 0);
	record_pad(out, start);
	sample_id_put(out, layout, where);
	record_finish(out, start);
}

static void parse_file_mark(struct cursor *c, uint16_t misc, struct file_mark *mark)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t size = cursor_u8(c);
		cursor_skip(c, 3);
		struct span id = cursor_bytes(c, BUILD_ID_PERF_MAX);
		id.size = MIN(id.size, size);
		mark->build_id = build_id_from_bytes(id);
		return;
	}
	mark->major = cursor_u32(c);
	mark->minor = cursor_u32(c);
	mark->inode = cursor_u64(c);
	mark->generation = cursor_u64(c);
}

bool mmap_record_parse(struct span record, struct mmap_record *out)
{
	const struct perf_event_header header = record_header(record.data);
	struct cursor c = record_body(record);
	*out = (struct mmap_record){
		.cpumode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.is_data = header.misc & PERF_RECORD_MISC_MMAP_DATA,
	};
	out->pid = cursor_u32(&c);
	out->tid = cursor_u32(&c);
	out->start = cursor_u64(&c);
	out->length = cursor_u64(&c);
	out->offset = cursor_u64(&c);
	if (header.type == PERF_RECORD_MMAP2) {
		parse_file_mark(&c, header.misc, &out->mark);
		out->prot = cursor_u32(&c);
		out->flags = cursor_u32(&c);
	}
	out->path = cursor_string(&c);
	return !c.overrun;
}

static void put_file_mark(struct buffer *out, const struct file_mark *mark)
{
	if (mark->build_id.size) {
		buffer_put_u8(out, MIN(mark->build_id.size, BUILD_ID_PERF_MAX));
		buffer_put_zeros(out, 3);
		buffer_put(out, mark->build_id.bytes, BUILD_ID_PERF_MAX);
		return;
	}
	buffer_put_u32(out, mark->major);
	buffer_put_u32(out, mark->minor);
	buffer_put_u64(out, mark->inode);
	buffer_put_u64(out, mark->generation);
}

void mmap_record_put(struct buffer *out, const struct mmap_record *mmap,
		     const struct sample_layout *layout, const struct sample_id *where)
{
	const bool has_id = mmap->mark.build_id.size;
	const bool is_long = has_id || mmap->mark.inode || mmap->prot;
	const uint16_t misc = mmap->cpumode | (mmap->is_data ? PERF_RECORD_MISC_MMAP_DATA : 0) |
			      (has_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
	const size_t start =
		record_begin(out, is_long ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, misc);
	buffer_put_u32(out, mmap->pid);
	buffer_put_u32(out, mmap->tid);
	buffer_put_u64(out, mmap->start);
	buffer_put_u64(out, mmap->length);
	buffer_put_u64(out, mmap->offset);
	if (is_long) {
		put_file_mark(out, &mmap->mark);
		buffer_put_u32(out,
			       mmap->prot || mmap->is_data ? mmap->prot : PROT_READ | PROT_EXEC);
		buffer_put_u32(out, mmap->flags);
	}
	finish_with_name(out, start, mmap->path, layout, where);
}

struct key mmap_record_file_key(const struct mmap_record *mmap)
{
	const struct file_mark *mark = &mmap->mark;
	const uint64_t inode[] = { htole64((uint64_t)mark->major << 32 | mark->minor),
				   htole64(mark->inode), htole64(mark->generation) };
	const struct build_id id = build_id_for_perf(&mark->build_id);
	const struct key file =
		id.size ? key_bytes(id.bytes, id.size, 1) : key_bytes(inode, sizeof(inode), 0);
	const struct key path = key_text(mmap->path, file.low);
	return key_pair(path.high ^ file.high, path.low);
}

char *mmap_plain_path(const char *path)
{
	static const char mark[] = " (deleted)";
	return must_strndup(path, strlen(path) - (ends_with(path, mark) ? strlen(mark) : 0));
}

bool mmap_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						"[anon",  "[stack",    "[heap]" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(path, prefixes[i]))
			return true;
	}
	return !*path;
}

bool comm_record_parse(struct span record, struct comm_record *out)
{
	struct cursor c = record_body(record);
	out->is_exec = record_header(record.data).misc & PERF_RECORD_MISC_COMM_EXEC;
	out->pid = cursor_u32(&c);
	out->tid = cursor_u32(&c);
	out->name = cursor_string(&c);
	return !c.overrun;
}

void comm_record_put(struct buffer *out, const struct comm_record *comm,
		     const struct sample_layout *layout, const struct sample_id *where)
{
	const size_t start =
		record_begin(out, PERF_RECORD_COMM, comm->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
	buffer_put_u32(out, comm->pid);
	buffer_put_u32(out, comm->tid);
	finish_with_name(out, start, comm->name, layout, where);
}

bool task_record_parse(struct span record, struct task_record *out)
{
	struct cursor c = record_body(record);
	out->is_synthetic = record_header(record.data).misc & PERF_RECORD_MISC_FORK_EXEC;
	out->pid = cursor_u32(&c);
	out->parent_pid = cursor_u32(&c);
	out->tid = cursor_u32(&c);
	out->parent_tid = cursor_u32(&c);
	return !c.overrun;
}

void task_record_put(struct buffer *out, uint32_t type, const struct task_record *task,
		     const struct sample_layout *layout, const struct sample_id *where)
{
	const size_t start =
		record_begin(out, type, task->is_synthetic ? PERF_RECORD_MISC_FORK_EXEC : 0);
	buffer_put_u32(out, task->pid);
	buffer_put_u32(out, task->parent_pid);
	buffer_put_u32(out, task->tid);
	buffer_put_u32(out, task->parent_tid);
	buffer_put_u64(out, where->time);
	sample_id_put(out, layout, where);
	record_finish(out, start);
}

uint64_t lost_record_count(struct span record)
{
	struct cursor c = record_body(record);
	if (record_header(record.data).type == PERF_RECORD_LOST)
		cursor_skip(&c, sizeof(uint64_t));
	return cursor_u64(&c);
}

bool note_record_parse(struct span record, struct note_record *out)
{
	struct cursor c = record_body(record);
	struct cursor words = cursor_over(
		cursor_array(&c, record_header(record.data).misc, sizeof(uint64_t)), false);
	out->time = cursor_u64(&words);
	out->other_time = cursor_u64(&words);
	out->pid = (uint32_t)cursor_u64(&words);
	out->tid = (uint32_t)cursor_u64(&words);
	out->abi = cursor_u64(&words);
	out->sp = cursor_u64(&words);
	out->ip = cursor_u64(&words);
	out->bytes = cursor_bytes(&c, cursor_u64(&words));
	return !c.overrun && !words.overrun;
}

void note_record_put(struct buffer *out, enum note_type type, const struct note_record *note)
{
	const uint64_t words[NOTE_WORDS] = { note->time, note->other_time, note->pid,
					     note->tid,	 note->abi,	   note->sp,
					     note->ip,	 note->bytes.size };
	const size_t start = record_begin(out, type, NOTE_WORDS);
	buffer_put(out, words, sizeof(words));
	buffer_put_span(out, note->bytes);
	record_finish(out, start);
}

void ksymbol_record_put(struct buffer *out, uint64_t start, uint32_t length, const char *name,
			const struct sample_layout *layout, struct sample_id where)
{
	const size_t from = record_begin(out, PERF_RECORD_KSYMBOL, 0);
	buffer_put_u64(out, start);
	buffer_put_u32(out, length);
	buffer_put_u16(out, PERF_RECORD_KSYMBOL_TYPE_UNKNOWN);
	buffer_put_u16(out, 0);
	/* perf makes a path of it. */
	buffer_put(out, name, strnlen(name, KIB));
	buffer_put_u8(out, 0);
	record_pad(out, from);
	where.time = 0;
	sample_id_put(out, layout, &where);
	record_finish(out, from);
}
