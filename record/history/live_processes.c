#include "record/history/live_processes.h"

#include <inttypes.h>

#include "libutil/binary/perf_map.h"

#define FIRST_SWEEP 1024
#define FIRST_COMPACTION MIB

struct mapped_file {
	struct mmap_record mmap;
	bool is_marked;
	char path[];
};

/* A process's JIT lines: those that it added, after those that it shares since a fork. */
struct jit_lines {
	struct jit_lines *earlier;
	size_t references;
	size_t earlier_size;
	size_t compact_at;
	struct buffer text;
};

static struct jit_lines **lines_of(struct process *process)
{
	return (struct jit_lines **)(void *)process->user_data;
}

static void lines_release(struct jit_lines *lines)
{
	while (lines && !--lines->references) {
		struct jit_lines *earlier = lines->earlier;
		buffer_deinit(&lines->text);
		free(lines);
		lines = earlier;
	}
}

static size_t lines_size(const struct jit_lines *lines)
{
	return lines ? lines->earlier_size + lines->text.size : 0;
}

static struct buffer lines_join(const struct jit_lines *lines)
{
	struct buffer all = { 0 };
	buffer_put_zeros(&all, lines_size(lines));
	for (; lines; lines = lines->earlier) {
		if (lines->text.size)
			memcpy(all.data + lines->earlier_size, lines->text.data, lines->text.size);
	}
	return all;
}

static void on_fork(void *context, struct process *child, struct process *parent, uint64_t time)
{
	(void)context;
	(void)time;
	if (parent && (*lines_of(child) = *lines_of(parent)))
		(*lines_of(child))->references++;
}

static void on_end(void *context, struct process *process, uint64_t time)
{
	(void)context;
	(void)time;
	range_map_clear(&process->maps);
	lines_release(TAKE(*lines_of(process)));
}

void live_processes_init(struct live_processes *live)
{
	static const struct task_hooks hooks = { .data_size = sizeof(struct jit_lines *),
						 .forked = on_fork,
						 .ended = on_end };
	*live = (struct live_processes){ .sweep_at = FIRST_SWEEP };
	tasks_init(&live->tasks, &hooks, NULL);
	table_init(&live->files, sizeof(struct mapped_file *));
}

static void sweep_files(struct live_processes *live)
{
	for (uint32_t i = 0; i < live->tasks.processes.count; i++) {
		const struct process *process = table_pointer_at(&live->tasks.processes, i);
		RANGE_MAP_FOR_EACH (range, &process->maps)
			((struct mapped_file *)range->owner)->is_marked = true;
	}
	for (uint32_t i = live->files.count; i--;) {
		struct mapped_file *file = table_pointer_at(&live->files, i);
		if (file->is_marked) {
			file->is_marked = false;
		} else {
			table_remove(&live->files, *table_key(&live->files, i));
			free(file);
		}
	}
	live->sweep_at = 2 * live->files.count + FIRST_SWEEP;
}

void live_processes_deinit(struct live_processes *live)
{
	tasks_clear(&live->tasks);
	sweep_files(live);
	tasks_deinit(&live->tasks);
	table_deinit(&live->files);
	buffer_deinit(&live->kernel_records);
}

static void fold_mapping(struct live_processes *live, const struct mmap_record *mmap)
{
	if (live->files.count >= live->sweep_at)
		sweep_files(live);
	struct key key = mmap_record_file_key(mmap);
	key.high += (uint64_t)mmap->prot << 32 | mmap->flags;
	struct mapped_file *file = table_pointer(&live->files, key);
	if (!file) {
		const size_t size = strlen(mmap->path) + 1;
		file = must_calloc(1, sizeof(*file) + size);
		file->mmap = *mmap;
		file->mmap.path = memcpy(file->path, mmap->path, size);
		table_set_pointer(&live->files, key, file);
	}
	tasks_map(&live->tasks, mmap, file, mmap->start - mmap->offset);
}

/* A line that is being compacted. */
struct jit_line {
	char *text;
	bool is_in_use;
};

struct compaction {
	VECTOR(struct jit_line) lines;
	struct range_map code;
};

static void enter_line(void *context, const struct perf_map_line *line)
{
	struct compaction *all = context;
	range_map_insert(&all->code,
			 (struct range){ line->start, range_end(line->start, line->size), NULL,
					 all->lines.count });
	VECTOR_PUSH(&all->lines,
		    (struct jit_line){ .text = must_format("%" PRIx64 " %" PRIx64 " %s\n",
							   line->start, line->size, line->name) });
}

/* Drops the lines whose code later lines have replaced, and keeps the others in order. */
static void compact_jit(struct jit_lines *lines)
{
	struct compaction all = { 0 };
	CLEANUP(buffer_deinit) struct buffer text = lines_join(lines);
	perf_map_parse(buffer_span(&text), enter_line, &all);
	lines_release(TAKE(lines->earlier));
	lines->earlier_size = 0;
	RANGE_MAP_FOR_EACH (range, &all.code)
		all.lines.items[range->value].is_in_use = true;
	buffer_deinit(&lines->text);
	VECTOR_FOR_EACH (line, &all.lines) {
		if (line->is_in_use)
			buffer_put_text(&lines->text, line->text);
		free(line->text);
	}
	VECTOR_FREE(&all.lines);
	range_map_clear(&all.code);
	lines->compact_at = 2 * lines->text.size;
}

static void fold_jit(struct live_processes *live, const struct note_record *note)
{
	struct process *process = tasks_find_process(&live->tasks, note->pid);
	if (!process || process->has_ended)
		return;
	struct jit_lines *lines = *lines_of(process);
	if (!lines || lines->references > 1) {
		struct jit_lines *shared = lines;
		lines = *lines_of(process) = must_calloc(1, sizeof(*lines));
		*lines = (struct jit_lines){ .earlier = shared,
					     .references = 1,
					     .earlier_size = lines_size(shared),
					     .compact_at = shared ? shared->compact_at : 0 };
	}
	buffer_put_span(&lines->text, note->bytes);
	if (lines_size(lines) > lines->compact_at + FIRST_COMPACTION)
		compact_jit(lines);
}

static void fold_record(struct live_processes *live, struct span record)
{
	struct mmap_record mmap;
	struct note_record note;
	const uint32_t type = record_header(record.data).type;
	if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    mmap_record_parse(record, &mmap)) {
		if (mmap.cpumode == PERF_RECORD_MISC_KERNEL)
			buffer_put_span(&live->kernel_records, record);
		else
			fold_mapping(live, &mmap);
	} else if (type == NOTE_JIT_LINES && note_record_parse(record, &note)) {
		fold_jit(live, &note);
	} else {
		tasks_apply(&live->tasks, record, 0);
	}
}

void live_processes_fold(struct live_processes *live, struct span records)
{
	struct cursor run = cursor_over(records, false);
	for (struct span record; record_next(&run, &record);)
		fold_record(live, record);
}

struct rebuild {
	struct stream *stream;
	const struct sample_layout *layout;
	struct buffer body;
	uint64_t time;
};

static struct buffer *room_in(struct rebuild *out)
{
	stream_put_if_full(out->stream, BLOCK_SIDEBAND, &out->body);
	return &out->body;
}

static void write_comm(struct rebuild *out, const struct comm_record *comm)
{
	const struct sample_id where = { .time = out->time - comm->is_exec,
					 .pid = comm->pid,
					 .tid = comm->tid };
	comm_record_put(room_in(out), comm, out->layout, &where);
}

static void write_process(struct rebuild *out, const struct live_processes *live,
			  struct process *process)
{
	const uint32_t pid = process->pid;
	const struct thread *leader = tasks_find_thread(&live->tasks, pid);
	write_comm(out, &(struct comm_record){ pid, pid, true, leader ? leader->comm : "" });
	const struct sample_id where = { .time = out->time, .pid = pid, .tid = pid };
	RANGE_MAP_FOR_EACH (range, &process->maps) {
		struct mmap_record mmap = ((const struct mapped_file *)range->owner)->mmap;
		mmap.pid = mmap.tid = pid;
		mmap.start = range->start;
		mmap.length = range->end - range->start;
		mmap.offset = range->start - range->value;
		mmap_record_put(room_in(out), &mmap, out->layout, &where);
	}
	CLEANUP(buffer_deinit) struct buffer lines = lines_join(*lines_of(process));
	struct cursor text = cursor_over(buffer_span(&lines), false);
	struct note_record note = {
		.time = out->time, .other_time = out->time, .pid = pid, .tid = pid
	};
	while (perf_map_take_lines(&text, NOTE_MAX_BYTES, &note.bytes))
		note_record_put(room_in(out), NOTE_JIT_LINES, &note);
}

void live_processes_write(const struct live_processes *live, struct stream *stream,
			  const struct sample_layout *layout, uint64_t time)
{
	struct rebuild out = { .stream = stream, .layout = layout, .time = time };
	struct cursor kernel = cursor_over(buffer_span(&live->kernel_records), false);
	for (struct span record; record_next(&kernel, &record);)
		buffer_put_span(room_in(&out), record);
	const struct tasks *tasks = &live->tasks;
	for (uint32_t i = 0; i < tasks->processes.count; i++) {
		struct process *process = table_pointer_at(&tasks->processes, i);
		if (process->live_threads)
			write_process(&out, live, process);
	}
	for (uint32_t i = 0; i < tasks->threads.count; i++) {
		const struct thread *thread = table_pointer_at(&tasks->threads, i);
		const uint32_t pid = thread->process->pid;
		if (!thread->exit_number && thread->tid != pid &&
		    thread->process == tasks_find_process(tasks, pid))
			write_comm(&out,
				   &(struct comm_record){ pid, thread->tid, false, thread->comm });
	}
	stream_put(stream, BLOCK_SIDEBAND, 0, &out.body);
	buffer_deinit(&out.body);
}
