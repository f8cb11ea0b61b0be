#include "record/capture/runtimes/python/python.h"

#include <pthread.h>

#include "libutil/os/log.h"
#include "libutil/stream/python_stack.h"
#include "record/capture/runtimes/python/build.h"

struct python {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table
		builds; /* Pointers by file key; NULL for a large file that holds no CPython. */
	pthread_rwlock_t lock;	/* The runtime's thread changes `processes`, and others read it. */
	struct table processes; /* struct python_process, by pid. */
	size_t readable_count;
	uint64_t serial;
	struct buffer scratch;
};

static struct python *python_of(struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct python, runtime);
}

static const struct python_build *find_build(struct python *python, const struct mapped_code *code)
{
	if (code->file_size < SMALLEST_PYTHON)
		return NULL;
	const struct key key = mmap_record_file_key(code->mmap);
	struct python_build build;
	if (code->fd >= 0 && table_insert(&python->builds, key) &&
	    python_build_inspect(code->fd, &build)) {
		log_detail("%s holds Python 3.%u%s", code->mmap->path, build.minor,
			   build.is_supported ? "" : ", whose frames we cannot read");
		table_set_pointer(&python->builds, key,
				  memcpy(must_calloc(1, sizeof(build)), &build, sizeof(build)));
	}
	return table_pointer(&python->builds, key);
}

static void add_process(struct python *python, struct python_process process)
{
	process.serial = ++python->serial;
	python->readable_count += process.layout != NULL;
	pthread_rwlock_wrlock(&python->lock);
	*(struct python_process *)table_ensure(&python->processes, key_number(process.pid)) =
		process;
	pthread_rwlock_unlock(&python->lock);
}

/* So that the converter marks even those samples that we never get to. */
static void announce(struct python *python, const struct python_process *process, uint64_t time)
{
	const uint8_t status = process->layout ? PYTHON_PRESENT : PYTHON_UNSUPPORTED;
	python->scratch.size = 0;
	note_record_put(&python->scratch, NOTE_PYTHON_STACK,
			&(struct note_record){ .time = time,
					       .pid = process->pid,
					       .ip = process->evaluator,
					       .bytes = { &status, sizeof(status) } });
	stack_delta_put(round_builder_samples(python->host->rounds), buffer_span(&python->scratch));
}

/* A program with its own interpreter may load a libpython too, which then stays unused. */
static void mapped(struct runtime *self, const struct mapped_code *code)
{
	struct python *python = python_of(self);
	const struct mmap_record *mmap = code->mmap;
	const struct python_build *build = find_build(python, code);
	if (!build || build->evaluator_offset - mmap->offset >= mmap->length ||
	    table_find(&python->processes, key_number(mmap->pid)))
		return;
	const uint64_t evaluator = mmap->start + (build->evaluator_offset - mmap->offset);
	const struct python_process process = { .pid = mmap->pid,
						.runtime = evaluator + build->runtime_distance,
						.evaluator = evaluator,
						.layout = build->is_supported ? &build->layout :
										NULL };
	add_process(python, process);
	announce(python, &process, code->time + 1);
}

static void ended(struct runtime *self, uint32_t pid)
{
	struct python *python = python_of(self);
	const struct python_process *process = table_find(&python->processes, key_number(pid));
	if (!process)
		return;
	python->readable_count -= process->layout != NULL;
	pthread_rwlock_wrlock(&python->lock);
	table_remove(&python->processes, key_number(pid));
	pthread_rwlock_unlock(&python->lock);
}

static void forked(struct runtime *self, uint32_t parent_pid, uint32_t pid, uint64_t time)
{
	(void)time;
	struct python *python = python_of(self);
	ended(self, pid);
	const struct python_process *parent =
		table_find(&python->processes, key_number(parent_pid));
	if (!parent)
		return;
	struct python_process child = *parent;
	child.pid = pid;
	add_process(python, child);
}

static void destroy(struct runtime *self)
{
	struct python *python = python_of(self);
	for (uint32_t i = 0; i < python->builds.count; i++)
		free(table_pointer_at(&python->builds, i));
	table_deinit(&python->builds);
	table_deinit(&python->processes);
	pthread_rwlock_destroy(&python->lock);
	buffer_deinit(&python->scratch);
	free(python);
}

struct python *python_create(const struct runtime_host *host)
{
	struct python *python = must_calloc(1, sizeof(*python));
	python->runtime = (struct runtime){
		.mapped = mapped, .forked = forked, .ended = ended, .destroy = destroy
	};
	python->host = host;
	table_init(&python->builds, sizeof(struct python_build *));
	table_init(&python->processes, sizeof(struct python_process));
	pthread_rwlock_init(&python->lock, NULL);
	return python;
}

struct runtime *python_runtime(struct python *python)
{
	return &python->runtime;
}

bool python_is_present(const struct python *python)
{
	return python->readable_count;
}

/* All zeros if there is none. */
static struct python_process find_process(struct python *python, uint32_t pid)
{
	pthread_rwlock_rdlock(&python->lock);
	const struct python_process *found = table_find(&python->processes, key_number(pid));
	const struct python_process process = found ? *found : (struct python_process){ 0 };
	pthread_rwlock_unlock(&python->lock);
	return process;
}

bool python_has(struct python *python, uint32_t pid)
{
	return find_process(python, pid).layout;
}

bool python_read(struct python *python, struct frame_reader **reader, struct note_record *note)
{
	const struct python_process process = find_process(python, note->pid);
	if (!process.layout)
		return false;
	if (!*reader)
		*reader = frame_reader_create(python->host->proc);
	note->ip = process.evaluator;
	note->bytes = frame_reader_read(*reader, &process, note->tid);
	return true;
}
