#include "record/baseline.h"

#include "libutil/binary/perf_map.h"
#include "libutil/parse.h"

#define FIRST_SWEEP 1024
#define FIRST_COMPACTION MIB

struct mapped_file {
	struct mmap_record mmap;
	bool is_marked;
	char path[];
};

struct jit_lines {
	struct buffer text;
	size_t compact_at;
};

void baseline_init(struct baseline *baseline)
{
	*baseline = (struct baseline){ .sweep_at = FIRST_SWEEP };
	tasks_init(&baseline->tasks, NULL, NULL);
	table_init(&baseline->files, sizeof(struct mapped_file *));
	table_init(&baseline->jit, sizeof(struct jit_lines));
}

static void drop_jit(struct baseline *baseline, uint32_t pid)
{
	struct jit_lines *lines = table_find(&baseline->jit, key_number(pid));
	if (!lines)
		return;
	buffer_deinit(&lines->text);
	table_remove(&baseline->jit, key_number(pid));
}

static void forget_tasks(struct baseline *baseline)
{
	tasks_clear(&baseline->tasks);
	while (baseline->jit.count)
		drop_jit(baseline, (uint32_t)table_key(&baseline->jit, 0)->low);
}

static void sweep_files(struct baseline *baseline)
{
	for (uint32_t i = 0; i < baseline->tasks.processes.count; i++) {
		const struct process *process = table_pointer_at(&baseline->tasks.processes, i);
		RANGE_MAP_FOR_EACH (range, &process->maps)
			((struct mapped_file *)range->owner)->is_marked = true;
	}
	for (uint32_t i = baseline->files.count; i--;) {
		struct mapped_file *file = table_pointer_at(&baseline->files, i);
		if (file->is_marked) {
			file->is_marked = false;
		} else {
			table_remove(&baseline->files, *table_key(&baseline->files, i));
			free(file);
		}
	}
	baseline->sweep_at = 2 * baseline->files.count + FIRST_SWEEP;
}

void baseline_deinit(struct baseline *baseline)
{
	forget_tasks(baseline);
	sweep_files(baseline);
	tasks_deinit(&baseline->tasks);
	table_deinit(&baseline->files);
	table_deinit(&baseline->jit);
	buffer_deinit(&baseline->kernel_records);
}

static void fold_mapping(struct baseline *baseline, const struct mmap_record *mmap)
{
	if (baseline->files.count >= baseline->sweep_at)
		sweep_files(baseline);
	struct key key = mmap_record_file_key(mmap);
	key.high += (uint64_t)mmap->prot << 32 | mmap->flags;
	struct mapped_file *file = table_pointer(&baseline->files, key);
	if (!file) {
		const size_t size = strlen(mmap->path) + 1;
		file = must_calloc(1, sizeof(*file) + size);
		file->mmap = *mmap;
		file->mmap.path = memcpy(file->path, mmap->path, size);
		table_set_pointer(&baseline->files, key, file);
	}
	struct process *process = tasks_thread(&baseline->tasks, mmap->pid, mmap->tid)->process;
	range_map_insert(&process->maps,
			 (struct range){ mmap->start, range_end(mmap->start, mmap->length), file,
					 mmap->start - mmap->offset });
}

static int compare_lines(const void *left, const void *right)
{
	const char *const *a = left, *const *b = right;
	return COMPARE(*a, *b);
}

/* Drops the lines whose code later lines have replaced, and keeps the others in order. */
static void compact_jit(struct jit_lines *lines)
{
	CLEANUP(buffer_deinit) struct buffer all = lines->text;
	CLEANUP(range_map_clear) struct range_map code = { 0 };
	char *rest = buffer_text(&all);
	for (char *line; (line = parse_line(&rest));) {
		char *field = line;
		uint64_t start, size;
		if (parse_hex_field(&field, &start) && parse_hex_field(&field, &size))
			range_map_insert(&code,
					 (struct range){ start, range_end(start, size), line, 0 });
	}
	VECTOR(const char *) kept = { 0 };
	RANGE_MAP_FOR_EACH (range, &code)
		VECTOR_PUSH(&kept, range->owner);
	VECTOR_SORT(&kept, compare_lines);
	lines->text = (struct buffer){ 0 };
	for (size_t i = 0; i < kept.count; i++) {
		if (i == 0 || kept.items[i] != kept.items[i - 1])
			buffer_printf(&lines->text, "%s\n", kept.items[i]);
	}
	VECTOR_FREE(&kept);
	lines->compact_at = 2 * lines->text.size;
}

static void fold_jit(struct baseline *baseline, const struct note_record *note)
{
	const struct process *process = tasks_find_process(&baseline->tasks, note->pid);
	if (!process || !process->live_threads)
		return;
	struct jit_lines *lines = table_ensure(&baseline->jit, key_number(note->pid));
	buffer_put_span(&lines->text, note->bytes);
	if (lines->text.size > lines->compact_at + FIRST_COMPACTION)
		compact_jit(lines);
}

static void fold_exit(struct baseline *baseline, const struct task_record *task)
{
	tasks_exit(&baseline->tasks, task);
	struct process *process = tasks_find_process(&baseline->tasks, task->pid);
	if (process && !process->live_threads) {
		range_map_clear(&process->maps);
		drop_jit(baseline, task->pid);
	}
}

static void fold_record(struct baseline *baseline, struct span record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	struct note_record note;
	const uint32_t type = record_header(record.data).type;
	if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    mmap_record_parse(record, &mmap)) {
		if (mmap.cpumode == PERF_RECORD_MISC_KERNEL)
			buffer_put_span(&baseline->kernel_records, record);
		else
			fold_mapping(baseline, &mmap);
	} else if (type == PERF_RECORD_COMM && comm_record_parse(record, &comm)) {
		if (comm.is_exec)
			drop_jit(baseline, comm.pid);
		tasks_comm(&baseline->tasks, &comm);
	} else if (type == PERF_RECORD_FORK && task_record_parse(record, &task)) {
		drop_jit(baseline, task.tid);
		tasks_fork(&baseline->tasks, &task);
	} else if (type == PERF_RECORD_EXIT && task_record_parse(record, &task)) {
		fold_exit(baseline, &task);
	} else if (type == NOTE_JIT_LINES && note_record_parse(record, &note)) {
		fold_jit(baseline, &note);
	} else if (type == NOTE_GAP_BEGIN || type == NOTE_GAP_END) {
		forget_tasks(baseline);
	}
}

void baseline_fold(struct baseline *baseline, struct span records)
{
	struct cursor run = cursor_over(records, false);
	for (struct span record; record_next(&run, &record);)
		fold_record(baseline, record);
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

static void write_process(struct rebuild *out, const struct baseline *baseline,
			  const struct process *process)
{
	const uint32_t pid = process->pid;
	const struct thread *leader = tasks_find_thread(&baseline->tasks, pid);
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
	const struct jit_lines *lines = table_find(&baseline->jit, key_number(pid));
	struct cursor text =
		cursor_over(lines ? buffer_span(&lines->text) : (struct span){ 0 }, false);
	struct note_record note = {
		.time = out->time, .other_time = out->time, .pid = pid, .tid = pid
	};
	while (perf_map_take_lines(&text, NOTE_MAX_BYTES, &note.bytes))
		note_record_put(room_in(out), NOTE_JIT_LINES, &note);
}

void baseline_write(const struct baseline *baseline, struct stream *stream,
		    const struct sample_layout *layout, uint64_t time)
{
	struct rebuild out = { .stream = stream, .layout = layout, .time = time };
	struct cursor kernel = cursor_over(buffer_span(&baseline->kernel_records), false);
	for (struct span record; record_next(&kernel, &record);)
		buffer_put_span(room_in(&out), record);
	const struct tasks *tasks = &baseline->tasks;
	for (uint32_t i = 0; i < tasks->processes.count; i++) {
		const struct process *process = table_pointer_at(&tasks->processes, i);
		if (process->live_threads)
			write_process(&out, baseline, process);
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
