#include "convert/input/mapper.h"

#include <sys/mman.h>

#include "libutil/os/background.h"
#include "libutil/os/job_queue.h"

#define WINDOW_SIZE (2 * MIB)
/* A file of fewer windows is not worth a thread. */
#define MANY_WINDOWS 16

struct view {
	uint64_t start, end;
	struct chunk *chunk;
};

struct mapper {
	int fd;
	uint64_t file_size;
	uint64_t view_count;
	VECTOR(struct chunk *) given; /* We hold a reference to each, so as to be the last. */
	struct job_queue queue;
	/* The rest is the thread's while the job is queued. */
	struct job job;
	VECTOR(struct chunk *) unused;
	struct view next;
};

static void release_unused(struct mapper *mapper)
{
	while (mapper->unused.count)
		chunk_release(mapper->unused.items[--mapper->unused.count]);
}

static void prepare_next(void *context, struct job *job, size_t worker)
{
	(void)job;
	(void)worker;
	struct mapper *mapper = context;
	struct view *next = &mapper->next;
	if (next->end <= mapper->file_size)
		next->chunk = chunk_map(mapper->fd, next->start, (size_t)(next->end - next->start));
	/* Before Linux 5.14 this fails, and the reader takes the faults. */
	if (next->chunk)
		madvise(next->chunk->bytes.data + WINDOW_SIZE, WINDOW_SIZE, MADV_POPULATE_READ);
	release_unused(mapper);
}

struct mapper *mapper_create(int fd, uint64_t file_size)
{
	struct mapper *mapper = must_calloc(1, sizeof(*mapper));
	*mapper = (struct mapper){ .fd = fd, .file_size = file_size };
	job_queue_init(&mapper->queue, (struct job_steps){ .work = prepare_next }, mapper);
	return mapper;
}

void mapper_destroy(struct mapper *mapper)
{
	if (!mapper)
		return;
	job_queue_deinit(&mapper->queue);
	chunk_release(mapper->next.chunk);
	VECTOR_FOR_EACH (chunk, &mapper->given)
		chunk_release(*chunk);
	VECTOR_FREE(&mapper->given);
	VECTOR_FREE(&mapper->unused);
	free(mapper);
}

/* The next view most likely starts with a record that lies across the end of this one. */
static void look_ahead(struct mapper *mapper, struct view view)
{
	size_t kept = 0;
	VECTOR_FOR_EACH (chunk, &mapper->given) {
		if ((*chunk)->references == 1)
			VECTOR_PUSH(&mapper->unused, *chunk);
		else
			mapper->given.items[kept++] = *chunk;
	}
	mapper->given.count = kept;
	VECTOR_PUSH(&mapper->given, chunk_share(view.chunk));
	mapper->next = (struct view){ view.end - WINDOW_SIZE, view.end + WINDOW_SIZE, NULL };
	job_queue_add(&mapper->queue, &mapper->job, true);
}

struct chunk *mapper_map(struct mapper *mapper, uint64_t offset, size_t size, uint64_t *start)
{
	struct view view = { offset - offset % WINDOW_SIZE,
			     ALIGN_UP(offset + size, (uint64_t)WINDOW_SIZE), NULL };
	if (view.end > mapper->file_size)
		return NULL;
	/* The first may be only to tell the format. */
	if (++mapper->view_count == 2 && mapper->file_size >= MANY_WINDOWS * WINDOW_SIZE)
		job_queue_start(&mapper->queue, MIN(background_spare_cpus(), 1));
	job_queue_take(&mapper->queue);
	CLEANUP(chunk_releasep) struct chunk *prepared = TAKE(mapper->next.chunk);
	if (prepared && mapper->next.start <= view.start && view.end == mapper->next.end)
		view = (struct view){ mapper->next.start, view.end, TAKE(prepared) };
	else
		view.chunk = chunk_map(mapper->fd, view.start, (size_t)(view.end - view.start));
	if (view.chunk && mapper->queue.threads.count)
		look_ahead(mapper, view);
	*start = view.start;
	return view.chunk;
}
