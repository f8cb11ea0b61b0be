#include "convert/model/model.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "libutil/os/io.h"

/* A recording has one, perhaps repeated, and each costs a pass over the modules. */
#define MAX_KERNEL_MAPPINGS 16
#define MAX_PERF_MAP_SIZE (1024 * MIB)

static void on_fork(void *context, struct process *child, struct process *parent, uint64_t time)
{
	(void)time;
	struct model *model = context;
	if (!parent)
		return;
	const struct process_state *from = process_state(parent);
	process_state(child)->layout = from->layout;
	process_state(child)->runtime = from->runtime;
	process_state(child)->service = from->service;
	process_state(child)->evaluator = from->evaluator;
	process_state(child)->is_python_unsupported = from->is_python_unsupported;
	if (from->jit && from->jit->has_lines && model->recording->has_notes)
		process_state(child)->jit = jits_add_map(&model->jits, from->jit);
}

/* The recorder may be too late to see a short program's cgroup. */
static void on_exec(void *context, struct process *process, struct process *before, uint64_t time)
{
	(void)context;
	(void)time;
	if (before)
		process_state(process)->service = process_state(before)->service;
}

static void on_end(void *context, struct process *process, uint64_t time)
{
	(void)context;
	process_state(process)->ended_at = time;
}

static const struct task_hooks hooks = { .data_size = sizeof(struct process_state),
					 .forked = on_fork,
					 .execed = on_exec,
					 .ended = on_end };

struct error *model_init(struct model *model, const struct recording *recording,
			 struct catalog *catalog)
{
	memset(model, 0, sizeof(*model));
	model->recording = recording;
	binaries_init(&model->binaries, recording);
	tasks_init(&model->tasks, &hooks, model);
	table_init(&model->locations, 0);
	code_windows_init(&model->code_windows);
	given_init(&model->given);
	interpreted_init(&model->interpreted);
	model->unknown = binaries_named(&model->binaries, BINARY_UNKNOWN, UNKNOWN_NAME);
	model->kernel = binaries_named(&model->binaries, BINARY_KERNEL, KERNEL_NAME);
	finder_init(&model->finder, &model->binaries, catalog);
	return kernel_names_init(&model->kernel_names, catalog);
}

void model_deinit(struct model *model)
{
	kernel_names_deinit(&model->kernel_names);
	table_deinit(&model->locations);
	range_map_clear(&model->kernel_maps);
	given_deinit(&model->given);
	interpreted_deinit(&model->interpreted);
	code_windows_deinit(&model->code_windows);
	jits_deinit(&model->jits);
	tasks_deinit(&model->tasks);
	binaries_deinit(&model->binaries);
}

/* Other tools leave the map where the runtime wrote it. */
static void read_perf_map(struct model *model, struct jit_map *map, uint32_t pid)
{
	const char *symfs = model->finder.sources->symfs;
	if (!symfs && !finder_is_this_host(&model->finder))
		return;
	CLEANUP(freep) char *path =
		must_format("%s/tmp/perf-%" PRIu32 ".map", symfs ? symfs : "", pid);
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status);
	if (fd < 0)
		exit_if_exhausted(errno);
	CLEANUP(buffer_deinit) struct buffer lines = { 0 };
	if (fd >= 0 && (geteuid() == 0 || status.st_uid == 0 || status.st_uid == geteuid()) &&
	    was_read(io_read_all(fd, path, MAX_PERF_MAP_SIZE, &lines)))
		jits_add_lines(&model->jits, map, buffer_span(&lines), 0);
}

struct jit_map *model_jit_map(struct model *model, struct process *process)
{
	struct process_state *state = process_state(process);
	if (!state->jit) {
		state->jit = jits_add_map(&model->jits, NULL);
		if (!model->recording->has_notes)
			read_perf_map(model, state->jit, process->pid);
	}
	state->jit->runtime = state->runtime;
	return state->jit;
}

const struct build_id *model_build_id(struct model *model, struct binary *binary)
{
	const struct build_id *id = finder_build_id(&model->finder, binary);
	const struct build *vmlinux = model->kernel_names.vmlinux;
	return !id->size && vmlinux && binary == model->kernel ? &vmlinux->image->build_id : id;
}

struct binary *model_unmapped_binary(struct model *model, uint16_t cpumode)
{
	if (cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
		return binaries_named(&model->binaries, BINARY_OPAQUE, "[guest.kernel.kallsyms]");
	return model->unknown;
}

static void map_kernel(struct model *model, const struct mmap_record *mmap, struct binary *binary)
{
	struct range range = { mmap->start, range_end(mmap->start, mmap->length), binary, 0 };
	if (binary == model->kernel && *mmap->path == '[') {
		if (model->kernel_mapping_count == MAX_KERNEL_MAPPINGS)
			return;
		model->kernel_mapping_count++;
		model->kernel_anchor =
			(struct kernel_anchor){ strstr(mmap->path, "_stext"), mmap->offset };
		/* With its addresses hidden, perf writes an empty mapping that stands for all. */
		if (!mmap->start && !mmap->length)
			range.end = UINT64_MAX;
		/* It may come after its modules, and span them. */
		struct range_map modules = { 0 };
		range_map_copy(&modules, &model->kernel_maps);
		range_map_insert(&model->kernel_maps, range);
		RANGE_MAP_FOR_EACH (module, &modules)
			range_map_insert(&model->kernel_maps, *module);
		range_map_clear(&modules);
		return;
	}
	range_map_insert(&model->kernel_maps, range);
}

struct binary *model_map(struct model *model, const struct mmap_record *mmap, uint64_t time)
{
	const bool in_kernel = mmap->cpumode == PERF_RECORD_MISC_KERNEL;
	/* When an older perf runs out of time in /proc/PID/maps, it writes one that wraps. */
	const bool wraps = mmap->start + mmap->length < mmap->start;
	if (cpumode_is_guest(mmap->cpumode) || (!in_kernel && (wraps || model->tasks.open_gaps)))
		return NULL;
	struct binary *binary = binaries_mapped(&model->binaries, mmap, time);
	if (in_kernel) {
		map_kernel(model, mmap, binary);
		return binary;
	}
	/* The vdso's offset is noise in some kernels. */
	const uint64_t offset = strcmp(mmap->path, VDSO_NAME) == 0 ? 0 : mmap->offset;
	struct process *process = tasks_map(&model->tasks, mmap, binary,
					    binary->kind == BINARY_FILE ? offset - mmap->start : 0);
	process_state(process)->layout = ++model->layout_count;
	if (binary->kind == BINARY_FILE && !process_state(process)->runtime)
		process_state(process)->runtime = runtime_of_path(binary->path);
	return binary;
}

static bool apply_kernel_symbol(struct model *model, const struct record *record)
{
	struct cursor c = record_body(record_span(record));
	const uint64_t start = cursor_u64(&c);
	const uint32_t length = cursor_u32(&c);
	cursor_skip(&c, sizeof(uint16_t));
	const bool is_gone = cursor_u16(&c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = cursor_string(&c);
	if (c.overrun)
		return false;
	struct binary *binary =
		is_gone ? model->unknown : binaries_named(&model->binaries, BINARY_GENERATED, name);
	if (!is_gone)
		binary->first_mapping.start = start;
	range_map_insert(&model->kernel_maps,
			 (struct range){ start, range_end(start, length), binary, 0 });
	return true;
}

static bool apply_jit_note(struct model *model, const struct record *record)
{
	struct note_record note;
	if (!note_record_parse(record_span(record), &note))
		return false;
	struct process *process = tasks_find_process(&model->tasks, note.pid);
	if (!process)
		return true;
	struct jit_map *map = model_jit_map(model, process);
	if (record->type == NOTE_JIT_CODE)
		return jits_add_code(&model->jits, map, &note);
	jits_add_lines(&model->jits, map, note.bytes, note.other_time);
	return true;
}

static bool apply_cgroup(struct model *model, const struct record *record)
{
	struct note_record note;
	if (!note_record_parse(record_span(record), &note))
		return false;
	CLEANUP(freep) char *path = must_strndup((const char *)note.bytes.data, note.bytes.size);
	struct thread *thread = tasks_thread(&model->tasks, note.pid, note.pid);
	process_state(thread->process)->service = service_of_cgroup(path);
	thread->tag = 0;
	return true;
}

bool model_apply(struct model *model, const struct record *record)
{
	/* A guest's pids and addresses are not the host's. */
	if (record->type < NOTE_FIRST && cpumode_is_guest(record_cpumode(record->data)))
		return true;
	switch (record->type) {
	case PERF_RECORD_KSYMBOL:
		return apply_kernel_symbol(model, record);
	case NOTE_CGROUP:
		return apply_cgroup(model, record);
	case NOTE_CODE_WINDOW:
		return code_windows_add(&model->code_windows, record_span(record));
	case NOTE_JIT_LINES:
	case NOTE_JIT_CODE:
		return apply_jit_note(model, record);
	default:
		return tasks_apply(&model->tasks, record_span(record), record->time);
	}
}

struct comm_text thread_comm(const struct thread *thread)
{
	struct comm_text comm = { "swapper" };
	if (*thread->comm)
		memcpy(comm.text, thread->comm, sizeof(comm.text));
	else if (thread->tid)
		snprintf(comm.text, sizeof(comm.text), ":%" PRId32, (int32_t)thread->tid);
	return comm;
}

struct comm_text thread_process_comm(const struct model *model, const struct thread *thread)
{
	const struct thread *first = tasks_find_thread(&model->tasks, thread->process->pid);
	return thread_comm(first && first->process == thread->process ? first : thread);
}
