#include "convert/input/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"

/* Small enough to be still in the CPU's cache when its records are parsed. */
#define CHUNK_SIZE (256 * KIB)
#define PROGRESS_STEP (100 * NS_PER_MS)
#define PROGRESS_COLUMNS 30

/* Takes over the descriptor. */
static void source_init(struct source *source, int fd, const char *name)
{
	*source = (struct source){ .fd = fd,
				   .name = must_strdup(name),
				   .chunk = chunk_create(),
				   .opened_at = monotonic_ns() };
	const off_t origin = lseek(fd, 0, SEEK_CUR);
	if (fstat(fd, &source->status) == 0 && S_ISREG(source->status.st_mode) && origin >= 0) {
		source->is_seekable = true;
		source->origin = (uint64_t)origin;
		source->size = (uint64_t)MAX(source->status.st_size - origin, 0);
	}
}

struct error *source_open(struct source *source, const char *path)
{
	const bool is_stdin = strcmp(path, "-") == 0;
	const int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
				  open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const int errnum = errno;
	source_init(source, fd, is_stdin ? "standard input" : path);
	if (fd >= 0 && isatty(fd))
		return error_advise(error_new("%s is a terminal, not a recording", source->name),
				    "name a recording, or pipe one in");
	if (fd >= 0)
		return NULL;
	struct error *err = error_from_errno(errnum, "cannot open %s", source->name);
	if (errnum == ENOENT)
		return error_advise(err,
				    "name a recording, or make one with: kprof-record -- COMMAND");
	if (errnum == EACCES)
		return error_advise(err, "recordings are private: convert it as its owner");
	return err;
}

void source_deinit(struct source *source)
{
	log_progress_clear();
	mapper_destroy(source->mapper);
	closep(&source->fd);
	free(source->name);
	chunk_release(source->chunk);
}

static void show_progress(struct source *source)
{
	const uint64_t now = monotonic_ns();
	if (!source->size || now - source->opened_at < NS_PER_S ||
	    now - source->progress_at < PROGRESS_STEP)
		return;
	source->progress_at = now;
	const double share = MIN((double)source->offset / (double)source->size, 1.0);
	char bar[PROGRESS_COLUMNS + 1] = "";
	memset(bar, '#', (size_t)(share * PROGRESS_COLUMNS));
	log_progress("[%-*s] %3.0f%%", PROGRESS_COLUMNS, bar, share * 100);
}

static struct span at_hand(const struct source *source)
{
	const struct buffer *bytes = &source->chunk->bytes;
	if (!bytes->data)
		return (struct span){ (const uint8_t *)"", 0 };
	return (struct span){ bytes->data + source->consumed, bytes->size - source->consumed };
}

/* Others may point into the chunk, so it never grows: what is left moves to a new one. */
static void make_room(struct source *source, size_t size)
{
	if (source->chunk->bytes.capacity - source->consumed >= size)
		return;
	struct chunk *fresh = chunk_create();
	buffer_reserve(&fresh->bytes, size > CHUNK_SIZE / 2 ? size + CHUNK_SIZE : CHUNK_SIZE);
	buffer_put_span(&fresh->bytes, at_hand(source));
	chunk_release(source->chunk);
	source->chunk = fresh;
	source->consumed = 0;
	show_progress(source);
}

/* A large file is mapped a window at a time, which spares copying it. False if it must be read. */
static bool map_window(struct source *source, size_t size)
{
	if (!source->is_seekable)
		return false;
	if (!source->mapper)
		source->mapper = mapper_create(source->fd, source->origin + source->size);
	const uint64_t from = source->origin + source->offset;
	uint64_t start;
	struct chunk *window = mapper_map(source->mapper, from, size, &start);
	if (!window || lseek(source->fd, (off_t)(start + window->bytes.size), SEEK_SET) < 0) {
		chunk_release(window);
		return false;
	}
	chunk_release(source->chunk);
	source->chunk = window;
	source->consumed = (size_t)(from - start);
	show_progress(source);
	return true;
}

struct error *source_peek(struct source *source, size_t size, struct span *bytes)
{
	while (at_hand(source).size < size && !source->at_end) {
		if (map_window(source, size))
			break;
		make_room(source, size);
		struct buffer *buffer = &source->chunk->bytes;
		size_t got = 0;
		TRY(io_read_some(source->fd, source->name, buffer->data + buffer->size,
				 buffer->capacity - buffer->size, &got));
		buffer->size += got;
		source->at_end = got == 0;
	}
	*bytes = at_hand(source);
	return NULL;
}

bool source_is_ready(const struct source *source)
{
	return source->is_seekable || at_hand(source).size ||
	       poll(&(struct pollfd){ .fd = source->fd, .events = POLLIN }, 1, 0) > 0;
}

void source_consume(struct source *source, size_t size)
{
	source->consumed += size;
	source->offset += size;
}

struct error *source_skip(struct source *source, uint64_t size)
{
	if (source->is_seekable && size > at_hand(source).size && source->offset <= source->size)
		return source_seek(source,
				   source->offset + MIN(size, source->size - source->offset));
	while (size) {
		struct span bytes;
		TRY(source_peek(source, 1, &bytes));
		if (!bytes.size)
			break;
		const size_t step = (size_t)MIN(size, bytes.size);
		source_consume(source, step);
		size -= step;
	}
	return NULL;
}

struct error *source_seek(struct source *source, uint64_t offset)
{
	offset = MIN(offset, source->size);
	if (lseek(source->fd, (off_t)(source->origin + offset), SEEK_SET) < 0)
		return error_from_errno(errno, "cannot seek in %s", source->name);
	source->consumed = source->chunk->bytes.size;
	source->offset = offset;
	source->at_end = false;
	show_progress(source);
	return NULL;
}

bool source_has_shrunk(const struct source *source)
{
	struct stat now;
	return source->is_seekable && fstat(source->fd, &now) == 0 &&
	       now.st_size < source->status.st_size;
}

struct error *source_make_seekable(struct source *source)
{
	if (source->is_seekable)
		return NULL;
	CLEANUP(closep) int spool = -1;
	TRY(io_open_temporary(&spool));
	for (struct span bytes;; source_consume(source, bytes.size)) {
		TRY(source_peek(source, 1, &bytes));
		if (!bytes.size)
			break;
		TRY(io_write(spool, "a temporary file", bytes));
	}
	const int pipe_fd = source->fd;
	source->fd = spool;
	spool = pipe_fd;
	source->is_seekable = true;
	source->size = source->offset;
	return source_seek(source, 0);
}

struct error *source_read_at(struct source *source, uint64_t offset, size_t size,
			     struct buffer *out)
{
	out->size = 0;
	if (offset >= source->size)
		return NULL;
	size = (size_t)MIN(size, source->size - offset);
	return io_read_at(source->fd, source->name, source->origin + offset,
			  buffer_reserve(out, size), size, &out->size);
}
