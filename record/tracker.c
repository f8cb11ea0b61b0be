#include "record/tracker.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/proc.h"

#define SWEEP_INTERVAL (2 * NS_PER_S)
#define SWEEP_GROWTH 128
/* The kernel samples a process for a while after its exit record, as it tears it down. */
#define AFTER_EXIT (100 * NS_PER_MS)
#define MAX_MAPS_SIZE (256 * MIB)

/* What we know of a process since its last exec. */
struct image {
	uint64_t born; /* 0 if that was before we looked. */
	uint64_t ended;
	uint64_t read_at; /* From /proc, if it was. */
	struct stack_top stack_top;
	bool is_complete; /* All its mappings are known. */
	bool is_hidden;	  /* We may not read them. */
	bool is_sampled;
	bool has_jit;
};

static struct image *image_of(struct process *process)
{
	return (struct image *)process->user_data;
}

static struct image image_by_pid(const struct tracker *tracker, uint32_t pid)
{
	struct process *process = tasks_find_process(&tracker->tasks, pid);
	return process ? *image_of(process) : (struct image){ 0 };
}

void tracker_init(struct tracker *tracker, const struct plan *plan, struct outbox *outbox,
		  size_t descriptors)
{
	*tracker = (struct tracker){ .proc = plan->machine->proc,
				     .layout = plan_layout(plan),
				     .outbox = outbox,
				     .hears_all_since = UINT64_MAX,
				     .swept_at = monotonic_ns() };
	tasks_init(&tracker->tasks, &(struct task_hooks){ .data_size = sizeof(struct image) },
		   NULL);
	files_init(&tracker->files, plan->options, tracker->proc, outbox, descriptors);
	jit_init(&tracker->jit, tracker->proc, outbox);
	table_init(&tracker->unread, 0);
}

void tracker_deinit(struct tracker *tracker)
{
	tasks_deinit(&tracker->tasks);
	files_deinit(&tracker->files);
	jit_deinit(&tracker->jit);
	table_deinit(&tracker->unread);
}

/* The kernel gives 0 for the idle task and for those outside our pid namespace. */
static bool is_visible(uint32_t pid)
{
	return pid != 0 && pid != NO_TASK;
}

void tracker_add_unread(struct tracker *tracker, uint32_t pid)
{
	if (is_visible(pid))
		table_intern(&tracker->unread, key_number(pid));
}

/* `is_live` is false for a mapping that /proc shows. */
static void put_mapping(struct tracker *tracker, struct mmap_record *mmap,
			const struct sample_id *where, bool is_live)
{
	struct file *file = files_identify(&tracker->files, mmap, is_live ? where->time : 0);
	mmap_record_put(outbox_sideband(tracker->outbox), mmap, tracker->layout, where);
	struct process *process = tasks_thread(&tracker->tasks, mmap->pid, mmap->tid)->process;
	struct image *image = image_of(process);
	if (file) {
		range_map_insert(&process->maps,
				 (struct range){ .start = mmap->start,
						 .end = range_end(mmap->start, mmap->length),
						 .owner = file });
		if (image->is_sampled)
			files_want(&tracker->files, file);
	} else if (!image->has_jit &&
		   (mmap_path_is_anonymous(mmap->path) || (mmap->flags & MAP_SHARED))) {
		image->has_jit = true;
		jit_follow(&tracker->jit, mmap->pid, mmap->tid, where->time + 1, image->born);
	}
}

static void put_comm(struct tracker *tracker, const struct comm_record *comm,
		     const struct sample_id *where)
{
	const struct image before = image_by_pid(tracker, comm->pid);
	if (comm->is_exec)
		jit_finish(&tracker->jit, comm->pid);
	comm_record_put(outbox_sideband(tracker->outbox), comm, tracker->layout, where);
	struct process *process = tasks_comm(&tracker->tasks, comm)->process;
	if (!comm->is_exec)
		return;
	*image_of(process) =
		(struct image){ .born = where->time,
				.stack_top.before_exec = before.stack_top.address,
				.is_complete = where->time > tracker->hears_all_since };
	if (!image_of(process)->is_complete)
		tracker_add_unread(tracker, comm->pid);
}

static void put_fork(struct tracker *tracker, const struct task_record *task,
		     const struct sample_id *where)
{
	const struct image parent = image_by_pid(tracker, task->parent_pid);
	const bool is_process = task->pid == task->tid && task->pid != task->parent_pid;
	if (is_process)
		jit_finish(&tracker->jit, task->pid);
	task_record_put(outbox_sideband(tracker->outbox), PERF_RECORD_FORK, task, tracker->layout,
			where);
	struct process *process = tasks_fork(&tracker->tasks, task)->process;
	if (!is_process)
		return;
	/* The fork may have waited in its ring while we read the parent. */
	const bool is_complete = parent.is_complete && where->time > parent.read_at;
	*image_of(process) = (struct image){ .born = where->time,
					     .stack_top = parent.stack_top,
					     .is_complete = is_complete,
					     .is_hidden = parent.is_hidden,
					     .has_jit = parent.has_jit };
	if (parent.has_jit)
		jit_follow(&tracker->jit, task->pid, task->tid, where->time + 1, where->time);
	if (!is_complete)
		tracker_add_unread(tracker, task->pid);
}

static void put_exit(struct tracker *tracker, const struct task_record *task,
		     const struct sample_id *where)
{
	const struct thread *thread = tasks_find_thread(&tracker->tasks, task->tid);
	/* A thread that we attached to twice says so twice. */
	if (thread && thread->exit_number)
		return;
	if (thread && thread->process->live_threads == 1) {
		image_of(thread->process)->ended = where->time;
		jit_finish(&tracker->jit, task->pid);
	}
	tasks_exit(&tracker->tasks, task);
	task_record_put(outbox_sideband(tracker->outbox), PERF_RECORD_EXIT, task, tracker->layout,
			where);
}

void tracker_put(struct tracker *tracker, struct span record, const struct sample_id *where)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	const uint32_t type = record_header(record.data).type;
	tracker->last_sampled = NULL;
	if (type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap) && is_visible(mmap.pid))
		put_mapping(tracker, &mmap, where, true);
	else if (type == PERF_RECORD_COMM && comm_record_parse(record, &comm) &&
		 is_visible(comm.pid))
		put_comm(tracker, &comm, where);
	else if (type == PERF_RECORD_FORK && task_record_parse(record, &task) &&
		 is_visible(task.pid))
		put_fork(tracker, &task, where);
	else if (type == PERF_RECORD_EXIT && task_record_parse(record, &task) &&
		 is_visible(task.pid))
		put_exit(tracker, &task, where);
}

void tracker_put_gap(struct tracker *tracker, uint64_t from, uint64_t to)
{
	jit_finish_all(&tracker->jit);
	note_record_put(outbox_sideband(tracker->outbox), NOTE_GAP_BEGIN,
			&(struct note_record){ .time = from, .other_time = to });
	note_record_put(outbox_sideband(tracker->outbox), NOTE_GAP_END,
			&(struct note_record){ .time = to, .other_time = from });
	for (uint32_t i = 0; i < tracker->tasks.processes.count; i++) {
		const struct process *process = table_pointer_at(&tracker->tasks.processes, i);
		if (process->live_threads)
			tracker_add_unread(tracker, process->pid);
	}
	tasks_clear(&tracker->tasks);
	tracker->last_sampled = NULL;
}

/* Returns false if the thread has no address space. */
static bool read_mappings(struct tracker *tracker, const struct sample_id *where)
{
	CLEANUP(freep) char *path = must_format("%s/%u/maps", tracker->proc, where->tid);
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	CLEANUP(error_destroyp) struct error *err = io_read_file(path, MAX_MAPS_SIZE, &text);
	if (err && err->errnum == EACCES)
		image_of(tasks_thread(&tracker->tasks, where->pid, where->tid)->process)
			->is_hidden = true;
	for (char *rest = buffer_text(&text); rest;) {
		struct mmap_record mmap;
		if (!proc_parse_code_mapping(strsep(&rest, "\n"), &mmap))
			continue;
		mmap.pid = where->pid;
		mmap.tid = where->tid;
		put_mapping(tracker, &mmap, where, false);
	}
	return text.size > 0;
}

/* True if its main thread has exited, and another has taken that one's place by an unheard exec. */
static bool has_new_leader(const struct tracker *tracker, uint32_t pid)
{
	const struct thread *leader = tasks_find_thread(&tracker->tasks, pid);
	struct proc_stat stat;
	return leader && leader->exit_number && proc_read_stat(tracker->proc, pid, &stat) &&
	       !proc_has_exited(&stat);
}

/* To call this an exec without need would part the process from the threads that we know of. */
static bool read_comm(struct tracker *tracker, const struct sample_id *where)
{
	char name[COMM_SIZE];
	if (!proc_read_comm(tracker->proc, where->pid, where->tid, name))
		return false;
	const bool is_exec = where->pid == where->tid && has_new_leader(tracker, where->pid);
	put_comm(tracker, &(struct comm_record){ where->pid, where->tid, is_exec, name }, where);
	return true;
}

/* The main thread has no mappings: it is the kernel's, hidden from us, or has exited alone. */
static void read_without_leader(struct tracker *tracker, const struct id_list *threads,
				struct sample_id where)
{
	const uint32_t pid = where.pid;
	struct proc_stat stat;
	if (proc_read_stat(tracker->proc, pid, &stat) && !proc_has_exited(&stat))
		return;
	VECTOR_FOR_EACH (tid, &threads->ids) {
		where.tid = *tid;
		if (*tid != pid && read_mappings(tracker, &where))
			break;
	}
	where.tid = pid;
	where.time++;
	put_exit(tracker, &(struct task_record){ .pid = pid, .tid = pid }, &where);
}

/* Samples of a process that has vanished must not send us looking again, nor keep it alive. */
static void give_up_on(struct tracker *tracker, uint32_t pid)
{
	struct process *process = tasks_find_process(&tracker->tasks, pid);
	if (!process)
		return;
	image_of(process)->is_complete = true;
	tasks_exit(&tracker->tasks, &(struct task_record){ .pid = pid, .tid = pid });
}

void tracker_read_one(struct tracker *tracker)
{
	const struct key key = *table_key(&tracker->unread, tracker->unread.count - 1);
	const uint32_t pid = (uint32_t)key.low;
	table_remove(&tracker->unread, key);
	tracker->last_sampled = NULL;
	if (image_by_pid(tracker, pid).is_complete)
		return;
	struct sample_id where = { .time = monotonic_ns(), .pid = pid, .tid = pid };
	if (!read_comm(tracker, &where)) {
		give_up_on(tracker, pid);
		return;
	}
	where.time++;
	struct image *image = image_of(tasks_thread(&tracker->tasks, pid, pid)->process);
	image->read_at = where.time;
	image->is_complete = true;
	image->is_sampled = image->is_hidden = false;
	CLEANUP(id_list_deinit) struct id_list threads = { 0 };
	proc_list(&threads, "%s/%u/task", tracker->proc, pid);
	VECTOR_FOR_EACH (tid, &threads.ids) {
		if (*tid != pid)
			read_comm(tracker, &(struct sample_id){
						   .time = where.time, .pid = pid, .tid = *tid });
	}
	if (!read_mappings(tracker, &where))
		read_without_leader(tracker, &threads, where);
}

static void explain_hidden(struct tracker *tracker, uint32_t pid)
{
	if (!tracker->was_denied)
		log_note("we may not read the mappings of process %u, so its code has no names%s",
			 pid, geteuid() ? "; use sudo, or grant CAP_SYS_PTRACE" : "");
	tracker->was_denied = true;
}

void tracker_sampled(struct tracker *tracker, uint32_t pid, uint32_t tid)
{
	if (tracker->last_sampled && tracker->last_sampled->pid == pid)
		return;
	tracker->last_sampled = NULL;
	if (!is_visible(pid) || !is_visible(tid))
		return;
	struct process *process = tasks_find_process(&tracker->tasks, pid);
	if (!process)
		process = tasks_thread(&tracker->tasks, pid, pid)->process;
	tracker->last_sampled = process;
	struct image *image = image_of(process);
	if (image->is_sampled)
		return;
	image->is_sampled = true;
	if (image->is_hidden)
		explain_hidden(tracker, pid);
	if (!image->is_complete)
		tracker_add_unread(tracker, pid);
	RANGE_MAP_FOR_EACH (range, &process->maps)
		files_want(&tracker->files, range->owner);
}

size_t tracker_cut_stack(struct tracker *tracker, const struct stack_read *stack)
{
	struct stack_top unknown = { .read_at = UINT64_MAX };
	return stack_top_cut(tracker->last_sampled ? &image_of(tracker->last_sampled)->stack_top :
						     &unknown,
			     tracker->proc, stack);
}

void tracker_tidy(struct tracker *tracker, uint64_t now)
{
	const struct table *files = &tracker->files.by_key;
	if (now < tracker->swept_at + SWEEP_INTERVAL &&
	    files->count < 2 * tracker->swept_count + SWEEP_GROWTH)
		return;
	for (uint32_t i = 0; i < tracker->tasks.processes.count; i++) {
		struct process *process = table_pointer_at(&tracker->tasks.processes, i);
		if (!process->live_threads && image_of(process)->ended + AFTER_EXIT < now)
			range_map_clear(&process->maps);
		RANGE_MAP_FOR_EACH (range, &process->maps)
			file_keep(range->owner);
	}
	files_sweep(&tracker->files);
	tracker->swept_at = now;
	tracker->swept_count = files->count;
}

void tracker_finish(struct tracker *tracker)
{
	jit_finish_all(&tracker->jit);
	files_finish(&tracker->files);
}
