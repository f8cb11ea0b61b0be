#include "record/history/live_processes.h"

#include "record/history/jit_notes.h"

#define FIRST_SWEEP 1024

struct mapped_file {
	struct mmap_record mmap;
	bool is_marked;
	char path[];
};

struct process_notes {
	struct jit_notes *jit;
	char *cgroup; /* NULL if no note has named it. */
};

static struct process_notes *notes_of(struct process *process)
{
	return (struct process_notes *)(void *)process->user_data;
}

static void on_fork(void *context, struct process *child, struct process *parent, uint64_t time)
{
	(void)context;
	(void)time;
	if (!parent)
		return;
	const struct process_notes *notes = notes_of(parent);
	*notes_of(child) =
		(struct process_notes){ jit_notes_share(notes->jit),
					notes->cgroup ? must_strdup(notes->cgroup) : NULL };
}

static void on_end(void *context, struct process *process, uint64_t time)
{
	(void)context;
	(void)time;
	range_map_clear(&process->maps);
	jit_notes_release(TAKE(notes_of(process)->jit));
	free(TAKE(notes_of(process)->cgroup));
}

void live_processes_init(struct live_processes *live)
{
	static const struct task_hooks hooks = { .data_size = sizeof(struct process_notes),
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

static void fold_note(struct live_processes *live, const struct note_record *note,
		      struct span record)
{
	struct process *process = tasks_find_process(&live->tasks, note->pid);
	if (!process || process->has_ended)
		return;
	struct process_notes *notes = notes_of(process);
	if (record_header(record.data).type != NOTE_CGROUP) {
		jit_notes_add(&notes->jit, record);
		return;
	}
	free(notes->cgroup);
	notes->cgroup = must_strndup((const char *)note->bytes.data, note->bytes.size);
}

/* The record starts with an address, a size, a type and flags. */
static void fold_kernel_symbol(struct live_processes *live, struct span record)
{
	struct cursor body = record_body(record);
	const uint64_t address = cursor_u64(&body);
	cursor_skip(&body, sizeof(uint32_t) + sizeof(uint16_t));
	if (!(cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		buffer_put_span(&live->kernel_records, record);
		return;
	}
	CLEANUP(buffer_deinit) struct buffer before = live->kernel_records;
	live->kernel_records = (struct buffer){ 0 };
	struct cursor run = cursor_over(buffer_span(&before), false);
	for (struct span kept; record_next(&run, &kept);) {
		if (record_header(kept.data).type != PERF_RECORD_KSYMBOL ||
		    span_u64(kept, 1) != address)
			buffer_put_span(&live->kernel_records, kept);
	}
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
	} else if (type == PERF_RECORD_KSYMBOL) {
		fold_kernel_symbol(live, record);
	} else if ((type == NOTE_JIT_LINES || type == NOTE_JIT_CODE || type == NOTE_CGROUP) &&
		   note_record_parse(record, &note)) {
		fold_note(live, &note, record);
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
	const char *cgroup = notes_of(process)->cgroup;
	if (cgroup)
		note_record_put(room_in(out), NOTE_CGROUP,
				&(struct note_record){
					.time = out->time,
					.pid = pid,
					.tid = pid,
					.bytes = { (const uint8_t *)cgroup, strlen(cgroup) } });
	CLEANUP(buffer_deinit) struct buffer notes = jit_notes_join(notes_of(process)->jit);
	struct cursor run = cursor_over(buffer_span(&notes), false);
	struct note_record note;
	for (struct span record; record_next(&run, &record) && note_record_parse(record, &note);) {
		note.time = note.other_time = out->time;
		note.pid = note.tid = pid;
		note_record_put(room_in(out), record_header(record.data).type, &note);
	}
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
