#include "record/capture/processes.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/capture/moved_code.h"
#include "record/os/proc.h"

#define SWEEP_INTERVAL (2 * NS_PER_S)
#define SWEEP_GROWTH 128
/* The kernel samples a process for a while after its exit record, as it tears it down. */
#define AFTER_EXIT (100 * NS_PER_MS)
/* A JIT may protect its pages again and again where a library once was. */
#define MAX_VAIN_COMPARISONS 32

/* What we know of a process since its last exec. */
struct image {
	uint64_t born; /* 0 if that was before we looked. */
	uint64_t ended;
	uint64_t read_at; /* From /proc, if it was. */
	struct stack_top stack_top;
	bool is_complete; /* All its mappings are known. */
	bool is_hidden;	  /* We may not read them. */
	bool is_sampled;
	unsigned vain_comparisons;
};

static struct image *image_of(struct process *process)
{
	return (struct image *)process->user_data;
}

static struct image image_by_pid(const struct processes *processes, uint32_t pid)
{
	struct process *process = tasks_find_process(&processes->tasks, pid);
	return process ? *image_of(process) : (struct image){ 0 };
}

static void on_fork(void *context, struct process *child, struct process *from, uint64_t time)
{
	struct processes *processes = context;
	const struct image parent = from ? *image_of(from) : (struct image){ 0 };
	/* The fork may have waited in its ring while we read the parent. */
	*image_of(child) =
		(struct image){ .born = time,
				.stack_top = parent.stack_top,
				.is_complete = parent.is_complete && time > parent.read_at,
				.is_hidden = parent.is_hidden };
	if (from)
		runtimes_forked(processes->runtimes, from->pid, child->pid, time);
	if (!image_of(child)->is_complete)
		processes_add_unread(processes, child->pid);
}

static void on_exec(void *context, struct process *process, struct process *before, uint64_t time)
{
	struct processes *processes = context;
	*image_of(process) = (struct image){
		.born = time,
		.stack_top.before_exec = before ? image_of(before)->stack_top.address : 0,
		.is_complete = time > processes->hears_all_since,
	};
	if (!image_of(process)->is_complete)
		processes_add_unread(processes, process->pid);
}

static void on_end(void *context, struct process *process, uint64_t time)
{
	const struct processes *processes = context;
	image_of(process)->ended = time;
	runtimes_ended(processes->runtimes, process->pid);
}

void processes_init(struct processes *processes, struct binaries *binaries,
		    struct runtimes *runtimes)
{
	static const struct task_hooks hooks = { sizeof(struct image), on_fork, on_exec, on_end };
	*processes = (struct processes){ .proc = binaries->proc,
					 .rounds = binaries->rounds,
					 .binaries = binaries,
					 .runtimes = runtimes,
					 .hears_all_since = UINT64_MAX,
					 .swept_at = monotonic_ns() };
	tasks_init(&processes->tasks, &hooks, processes);
	table_init(&processes->unread, 0);
	late_reads_init(&processes->late, processes->rounds);
}

void processes_deinit(struct processes *processes)
{
	tasks_deinit(&processes->tasks);
	table_deinit(&processes->unread);
	late_reads_deinit(&processes->late);
	buffer_deinit(&processes->scratch);
}

/* The kernel gives 0 for the idle task and for those outside our pid namespace. */
static bool is_visible(uint32_t pid)
{
	return pid != 0 && pid != NO_TASK;
}

void processes_add_unread(struct processes *processes, uint32_t pid)
{
	if (is_visible(pid))
		table_intern(&processes->unread, key_number(pid));
}

/* `is_live` is false for a mapping that /proc shows. Returns false if it is of no binary. */
static bool put_mapping(struct processes *processes, struct mmap_record *mmap,
			const struct sample_id *where, bool is_live)
{
	struct round_builder *rounds = processes->rounds;
	struct held_file *file =
		binaries_identify(processes->binaries, mmap, is_live ? where->time : 0);
	mmap_record_put(round_builder_sideband(rounds), mmap, round_builder_layout(rounds), where);
	if (!is_live)
		late_reads_hold_mapping(&processes->late, mmap);
	const struct image *image = image_of(
		file ? tasks_map(&processes->tasks, mmap, file, mmap->offset - mmap->start) :
		       tasks_thread(&processes->tasks, mmap->pid, mmap->tid)->process);
	if (file && image->is_sampled)
		binaries_want(processes->binaries, file);
	struct mapped_code code = { mmap, where->time, image->born, .is_binary = file != NULL };
	code.fd = binaries_descriptor(file, &code.file_size);
	const bool is_late = !is_live && processes->late.held_pid == mmap->pid;
	code.since = is_late ? late_reads_past(&processes->late) : where->time;
	runtimes_mapped(processes->runtimes, &code);
	return file;
}

struct moved {
	struct processes *processes;
	struct sample_id where; /* Of the mapping that holds the copy. */
};

static void put_moved(void *context, struct mmap_record *mapping)
{
	const struct moved *moved = context;
	struct sample_id where = moved->where;
	where.time++;
	put_mapping(moved->processes, mapping, &where, false);
}

/* A process's maps hold only binaries, so they still tell what lay under any other mapping. */
static void put_new_mapping(struct processes *processes, struct mmap_record *mmap,
			    const struct sample_id *where)
{
	if (put_mapping(processes, mmap, where, true) || !moved_code_may_be_in(mmap))
		return;
	struct process *process = tasks_thread(&processes->tasks, mmap->pid, mmap->tid)->process;
	const struct moved_code search = { processes->proc, put_moved,
					   &(struct moved){ processes, *where } };
	const uint64_t end = range_end(mmap->start, mmap->length);
	for (uint64_t at = mmap->start;
	     at < end && image_of(process)->vain_comparisons < MAX_VAIN_COMPARISONS;) {
		const struct range *under = range_map_next(&process->maps, at);
		if (!under || under->start >= end)
			break;
		struct mmap_record original = *mmap;
		original.start = MAX(at, under->start);
		at = MIN(end, under->end);
		original.length = at - original.start;
		original.offset = original.start + under->value;
		binaries_describe(under->owner, &original);
		image_of(process)->vain_comparisons +=
			!moved_code_compare(&search, mmap, &original);
	}
}

/* What a process that this ends still has to say goes ahead of it. */
static void put_task_record(struct processes *processes, struct span record, uint64_t time)
{
	if (tasks_apply(&processes->tasks, record, time))
		buffer_put_span(round_builder_sideband(processes->rounds), record);
}

static void put_scratch(struct processes *processes, uint64_t time)
{
	put_task_record(processes, buffer_span(&processes->scratch), time);
	processes->scratch.size = 0;
}

static bool has_exited(const struct processes *processes, uint32_t tid)
{
	const struct thread *thread = tasks_find_thread(&processes->tasks, tid);
	return thread && thread->exit_number;
}

void processes_put(struct processes *processes, struct span record, const struct sample_id *where)
{
	struct mmap_record mmap;
	const uint32_t type = record_header(record.data).type;
	processes->last_sampled = NULL;
	/* Each of these records starts with the pid that it is about. */
	struct cursor body = record_body(record);
	if (!is_visible(cursor_u32(&body)))
		return;
	late_reads_note(&processes->late, record);
	/* A child has its parent's mappings. */
	if (type == PERF_RECORD_FORK && late_reads_need(&processes->late, where->pid))
		processes_add_unread(processes, where->pid);
	if (type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap))
		put_new_mapping(processes, &mmap, where);
	/* A thread that we attached to twice says twice that it exits. */
	else if (type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
		 (type == PERF_RECORD_EXIT && !has_exited(processes, where->tid)))
		put_task_record(processes, record, where->time);
}

void processes_put_gap(struct processes *processes, uint64_t from, uint64_t to)
{
	for (uint32_t i = 0; i < processes->tasks.processes.count; i++) {
		const struct process *process = table_pointer_at(&processes->tasks.processes, i);
		if (process->live_threads)
			processes_add_unread(processes, process->pid);
	}
	processes->last_sampled = NULL;
	late_reads_clear(&processes->late);
	note_record_put(&processes->scratch, NOTE_GAP_BEGIN,
			&(struct note_record){ .time = from, .other_time = to });
	put_scratch(processes, from);
	note_record_put(&processes->scratch, NOTE_GAP_END,
			&(struct note_record){ .time = to, .other_time = from });
	put_scratch(processes, to);
}

/* Returns false if the thread has no address space. */
static bool read_mappings(struct processes *processes, const struct sample_id *where)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	CLEANUP(error_destroyp) struct error *err =
		proc_read_maps(processes->proc, where->tid, &text);
	if (err && err->errnum == EACCES)
		image_of(tasks_thread(&processes->tasks, where->pid, where->tid)->process)
			->is_hidden = true;
	bool has_other_code = false;
	for (char *rest = buffer_text(&text); rest;) {
		struct mmap_record mmap;
		if (!proc_parse_code_mapping(strsep(&rest, "\n"), &mmap))
			continue;
		mmap.pid = where->pid;
		mmap.tid = where->tid;
		if (!put_mapping(processes, &mmap, where, false))
			has_other_code |=
				mmap_path_is_anonymous(mmap.path) && moved_code_may_be_in(&mmap);
	}
	if (has_other_code)
		moved_code_scan(&(struct moved_code){ processes->proc, put_moved,
						      &(struct moved){ processes, *where } },
				where->pid, where->tid);
	return text.size > 0;
}

/* True if its main thread has exited, and another has taken that one's place by an unheard exec. */
static bool has_new_leader(const struct processes *processes, uint32_t pid)
{
	struct proc_stat stat;
	return has_exited(processes, pid) && proc_read_stat(processes->proc, pid, &stat) &&
	       !proc_has_exited(&stat);
}

/* To call this an exec without need would part the process from the threads that we know of. */
static bool read_comm(struct processes *processes, const struct sample_id *where)
{
	char name[COMM_SIZE];
	if (!proc_read_comm(processes->proc, where->pid, where->tid, name))
		return false;
	const bool is_exec = where->pid == where->tid && has_new_leader(processes, where->pid);
	const struct comm_record comm = { where->pid, where->tid, is_exec, name };
	comm_record_put(&processes->scratch, &comm, round_builder_layout(processes->rounds), where);
	late_reads_hold_comm(&processes->late, &comm);
	put_scratch(processes, where->time);
	return true;
}

/* The main thread has no mappings: it is the kernel's, hidden from us, or has exited alone. */
static void read_without_leader(struct processes *processes, const struct id_list *threads,
				struct sample_id where)
{
	const uint32_t pid = where.pid;
	struct proc_stat stat;
	if (proc_read_stat(processes->proc, pid, &stat) && !proc_has_exited(&stat))
		return;
	VECTOR_FOR_EACH (tid, &threads->ids) {
		where.tid = *tid;
		if (*tid != pid && read_mappings(processes, &where))
			break;
	}
	where.tid = pid;
	where.time++;
	if (has_exited(processes, pid))
		return;
	task_record_put(&processes->scratch, PERF_RECORD_EXIT,
			&(struct task_record){ .pid = pid, .tid = pid },
			round_builder_layout(processes->rounds), &where);
	put_scratch(processes, where.time);
}

/* Samples of a process that has vanished must not send us looking again, nor keep it alive. */
static void give_up_on(struct processes *processes, uint32_t pid)
{
	struct process *process = tasks_find_process(&processes->tasks, pid);
	if (!process)
		return;
	image_of(process)->is_complete = true;
	tasks_exit(&processes->tasks, &(struct task_record){ .pid = pid, .tid = pid });
}

void processes_settle_read(struct processes *processes)
{
	const uint32_t pid = late_reads_settle(&processes->late);
	if (pid && image_by_pid(processes, pid).is_complete)
		processes_sampled(processes, pid, pid);
}

void processes_read_one(struct processes *processes)
{
	const struct key key = *table_key(&processes->unread, processes->unread.count - 1);
	const uint32_t pid = (uint32_t)key.low;
	table_remove(&processes->unread, key);
	processes_settle_read(processes);
	late_reads_begin(&processes->late, pid);
	processes->last_sampled = NULL;
	if (image_by_pid(processes, pid).is_complete)
		return;
	struct sample_id where = { .time = monotonic_ns(), .pid = pid, .tid = pid };
	if (!read_comm(processes, &where)) {
		give_up_on(processes, pid);
		return;
	}
	where.time++;
	struct image *image = image_of(tasks_thread(&processes->tasks, pid, pid)->process);
	image->read_at = where.time;
	image->is_complete = true;
	image->is_sampled = image->is_hidden = false;
	CLEANUP(id_list_deinit) struct id_list threads = { 0 };
	proc_list(&threads, "%s/%u/task", processes->proc, pid);
	VECTOR_FOR_EACH (tid, &threads.ids) {
		if (*tid != pid)
			read_comm(processes, &(struct sample_id){
						     .time = where.time, .pid = pid, .tid = *tid });
	}
	if (!read_mappings(processes, &where))
		read_without_leader(processes, &threads, where);
}

static void explain_hidden(struct processes *processes, uint32_t pid)
{
	if (!processes->was_denied)
		log_note("we may not read the mappings of process %u, so its code has no names%s",
			 pid, geteuid() ? "; use sudo, or grant CAP_SYS_PTRACE" : "");
	processes->was_denied = true;
}

void processes_sampled(struct processes *processes, uint32_t pid, uint32_t tid)
{
	if (processes->last_sampled && processes->last_sampled->pid == pid)
		return;
	processes->last_sampled = NULL;
	if (!is_visible(pid) || !is_visible(tid))
		return;
	struct process *process = tasks_find_process(&processes->tasks, pid);
	if (!process)
		process = tasks_thread(&processes->tasks, pid, pid)->process;
	processes->last_sampled = process;
	struct image *image = image_of(process);
	if (image->is_sampled)
		return;
	image->is_sampled = true;
	late_reads_need(&processes->late, pid);
	if (image->is_hidden)
		explain_hidden(processes, pid);
	if (!image->is_complete)
		processes_add_unread(processes, pid);
	RANGE_MAP_FOR_EACH (range, &process->maps)
		binaries_want(processes->binaries, range->owner);
}

size_t processes_trim_stack(struct processes *processes, const struct stack_read *stack)
{
	struct stack_top unknown = { .read_at = UINT64_MAX };
	return stack_top_trim(
		processes->last_sampled ? &image_of(processes->last_sampled)->stack_top : &unknown,
		processes->proc, stack);
}

void processes_tidy(struct processes *processes, uint64_t now)
{
	const struct table *binaries = &processes->binaries->by_key;
	if (now < processes->swept_at + SWEEP_INTERVAL &&
	    binaries->count < 2 * processes->swept_count + SWEEP_GROWTH)
		return;
	for (uint32_t i = 0; i < processes->tasks.processes.count; i++) {
		struct process *process = table_pointer_at(&processes->tasks.processes, i);
		if (!process->live_threads && image_of(process)->ended + AFTER_EXIT < now)
			range_map_clear(&process->maps);
		RANGE_MAP_FOR_EACH (range, &process->maps)
			binaries_keep(range->owner);
	}
	binaries_sweep(processes->binaries);
	if (!processes->unread.count)
		runtimes_sweep(processes->runtimes, &processes->tasks);
	processes->swept_at = now;
	processes->swept_count = binaries->count;
}

void processes_finish(struct processes *processes)
{
	processes_settle_read(processes);
	tasks_clear(&processes->tasks);
	processes->last_sampled = NULL;
}
