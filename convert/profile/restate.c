#include "convert/profile/restate.h"

#include <sys/mman.h>

struct speaker {
	struct model *model;
	struct sample_sink *sink;
	const struct sample_layout *layout;
	struct buffer bytes;
};

static struct record take_record(struct speaker *speaker)
{
	const struct record record = { .data = speaker->bytes.data,
				       .type = (uint16_t)record_header(speaker->bytes.data).type,
				       .size = (uint16_t)speaker->bytes.size };
	speaker->bytes.size = 0;
	return record;
}

static void say_mapping(struct speaker *speaker, const struct range *range, uint32_t pid)
{
	const struct binary *binary = range->owner;
	const struct kernel_anchor anchor = speaker->model->kernel_anchor;
	struct mmap_record mmap = {
		.cpumode = pid == NO_TASK ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = pid == NO_TASK ? 0 : pid,
		.start = range->start,
		.length = range->end - range->start,
		.offset = binary->kind == BINARY_FILE ? range->start + range->value : 0,
		.prot = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.mark = binary->mark,
		.path = binary->kind == BINARY_ANONYMOUS ? "//anon" : binary->path,
	};
	mmap.mark.build_id = build_id_for_perf(&binary->mark.build_id);
	if (binary->kind == BINARY_KERNEL) {
		mmap.path = anchor.is_stext ? KERNEL_NAME "_stext" : KERNEL_NAME "_text";
		mmap.offset = anchor.address;
	}
	mmap_record_put(&speaker->bytes, &mmap, speaker->layout,
			&(struct sample_id){ .pid = pid, .tid = mmap.tid });
	const struct record record = take_record(speaker);
	speaker->sink->mapping(speaker->sink, &record, &mmap);
}

static void say_kernel_symbol(struct speaker *speaker, const struct range *range)
{
	ksymbol_record_put(&speaker->bytes, range->start, (uint32_t)(range->end - range->start),
			   ((const struct binary *)range->owner)->name, speaker->layout,
			   (struct sample_id){ 0 });
	const struct record record = take_record(speaker);
	speaker->sink->before_record(speaker->sink, &record);
}

static void say_thread(struct speaker *speaker, const struct thread *thread)
{
	const uint32_t pid = thread->process->pid;
	comm_record_put(&speaker->bytes,
			&(struct comm_record){ pid, thread->tid, false, thread->comm },
			speaker->layout, &(struct sample_id){ .pid = pid, .tid = thread->tid });
	const struct record record = take_record(speaker);
	speaker->sink->before_record(speaker->sink, &record);
}

void restate_tasks(struct model *model, struct sample_sink *sink)
{
	if (!model->recording->events.list.count)
		return;
	struct speaker speaker = {
		model, sink, &model->recording->events.list.items[0]->layout, { 0 }
	};
	RANGE_MAP_FOR_EACH (range, &model->kernel_maps) {
		const struct binary *binary = range->owner;
		if (binary->kind == BINARY_GENERATED)
			say_kernel_symbol(&speaker, range);
		else if (binary != model->unknown)
			say_mapping(&speaker, range, NO_TASK);
	}
	const struct tasks *tasks = &model->tasks;
	for (uint32_t i = 0; i < tasks->threads.count; i++) {
		const struct thread *thread = table_pointer_at(&tasks->threads, i);
		if (*thread->comm && (!thread->exit_number || thread->process->maps.root))
			say_thread(&speaker, thread);
	}
	for (uint32_t i = 0; i < tasks->processes.count; i++) {
		const struct process *process = table_pointer_at(&tasks->processes, i);
		RANGE_MAP_FOR_EACH (range, &process->maps)
			say_mapping(&speaker, range, process->pid);
	}
	buffer_deinit(&speaker.bytes);
}
