/*
 * Follows the /tmp/perf-PID.map of processes that run generated code, in their own namespaces,
 * and passes whole new lines on as notes.
 */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "libutil/binary/perf_map.h"
#include "libutil/os/io.h"
#include "record/capture/runtimes/runtime.h"
#include "record/os/proc.h"
#include "record/os/system.h"

#define CHUNK_SIZE MIB
/* A poll must not hold up draining; the last one only has to end. */
#define CHUNKS_A_POLL 4
#define CHUNKS_AT_EXIT 256
/* A file's times come from a clock that lags by up to a tick. */
#define FILE_CLOCK_LAG (10 * NS_PER_MS)
#define SEAM_SIZE 256

struct jit_map {
	uint32_t pid;
	uint32_t tid;
	uint32_t inner_pid;
	uid_t owner;
	int folder_fd;
	int fd;
	ino_t inode;
	uint64_t born; /* As nanoseconds since the epoch. */
	uint64_t polled_at;
	uint64_t offset;
	uint64_t size; /* These two as of the last poll. */
	uint64_t mtime;
	struct key seam; /* A digest of the bytes before `offset`, to notice a rewritten file. */
};

struct jit {
	struct runtime runtime;
	const char *proc;
	struct round_builder *rounds;
	struct table maps; /* By pid. */
	struct buffer text;
};

static struct jit *jit_of(const struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct jit, runtime);
}

static struct key read_seam(const struct jit_map *map)
{
	uint8_t bytes[SEAM_SIZE];
	const size_t size = (size_t)MIN(map->offset, SEAM_SIZE);
	size_t got = 0;
	succeeded(io_read_at(map->fd, "a JIT map", map->offset - size, bytes, size, &got));
	return key_bytes(bytes, got, 0);
}

static bool is_trusted(const struct jit *jit, struct jit_map *map, uid_t owner)
{
	struct proc_status task;
	/* A server may change its user after it starts. */
	if (owner != 0 && owner != map->owner && proc_read_status(jit->proc, map->tid, 0, &task))
		map->owner = task.file_uid;
	return owner == 0 || owner == map->owner;
}

/* Opens the file that now has the map's name, if it is a new one. */
static void open_map(const struct jit *jit, struct jit_map *map)
{
	char name[32];
	snprintf(name, sizeof(name), "perf-%u.map", map->inner_pid);
	struct stat status;
	if (fstatat(map->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (map->fd >= 0 && status.st_ino == map->inode))
		return;
	const int fd = io_open_regular(map->folder_fd, name, O_NOFOLLOW, &status);
	/* A second link could be another user's, to a file of root's that is no map at all. */
	if (fd < 0 || status.st_nlink > 1 || !is_trusted(jit, map, status.st_uid)) {
		closep(&fd);
		return;
	}
	closep(&map->fd);
	map->fd = fd;
	map->inode = status.st_ino;
	const bool is_stale = timespec_ns(status.st_mtim) + FILE_CLOCK_LAG < map->born;
	map->offset = is_stale ? (uint64_t)status.st_size : 0;
	map->size = map->mtime = 0;
	map->seam = read_seam(map);
}

/* Returns true if there may be more. */
static bool read_chunk(struct jit *jit, struct jit_map *map)
{
	size_t got = 0;
	uint8_t *chunk = buffer_reserve(&jit->text, CHUNK_SIZE);
	succeeded(io_read_at(map->fd, "a JIT map", map->offset, chunk, CHUNK_SIZE, &got));
	struct note_record note = { .time = map->polled_at,
				    .other_time = monotonic_ns(),
				    .pid = map->pid,
				    .tid = map->pid };
	struct cursor text = cursor_over((struct span){ chunk, got }, false);
	while (perf_map_take_lines(&text, NOTE_MAX_BYTES, &note.bytes))
		note_record_put(round_builder_sideband(jit->rounds), NOTE_JIT_LINES, &note);
	map->offset += text.pos || got < CHUNK_SIZE ? text.pos : got;
	return got == CHUNK_SIZE;
}

/* Returns false if there is more than `chunks` to read. */
static bool read_new_lines(struct jit *jit, struct jit_map *map, unsigned chunks)
{
	struct stat status;
	if (map->fd < 0 || fstat(map->fd, &status) < 0 ||
	    has_size_and_time(&status, map->size, map->mtime))
		return true;
	if (!key_equal(read_seam(map), map->seam))
		map->offset = 0;
	bool has_more = true;
	while (has_more && chunks--)
		has_more = read_chunk(jit, map);
	map->seam = read_seam(map);
	if (has_more)
		return false;
	map->size = (uint64_t)status.st_size;
	map->mtime = timespec_ns(status.st_mtim);
	return true;
}

static void poll_map(struct jit *jit, struct jit_map *map, unsigned chunks)
{
	const uint64_t now = monotonic_ns();
	open_map(jit, map);
	if (read_new_lines(jit, map, chunks))
		map->polled_at = now;
}

/* As nanoseconds since the epoch; 0 if the process is gone. */
static uint64_t start_of_process(const char *proc, uint32_t pid)
{
	struct proc_stat stat;
	struct timespec uptime;
	if (!proc_read_stat(proc, pid, &stat) || clock_gettime(CLOCK_BOOTTIME, &uptime) < 0)
		return 0;
	const uint64_t tick = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	return system_wall_time(monotonic_ns()) - timespec_ns(uptime) + stat.start_ticks * tick;
}

/* Starts at `time`. */
static void follow(struct jit *jit, uint32_t pid, uint32_t tid, uint64_t time, uint64_t born)
{
	struct proc_status task = { .inner_pid = pid, .file_uid = geteuid() };
	proc_read_status(jit->proc, tid, 0, &task);
	CLEANUP(freep) char *folder = must_format("%s/%u/root/tmp", jit->proc, tid);
	struct jit_map map = {
		.pid = pid,
		.tid = tid,
		.inner_pid = task.inner_pid,
		.owner = task.file_uid,
		/* An absolute link in another root would lead into ours. */
		.folder_fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
		.fd = -1,
		.born = born ? system_wall_time(born) : start_of_process(jit->proc, pid),
		.polled_at = time,
	};
	if (map.folder_fd < 0 && map.inner_pid == pid)
		map.folder_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!map.born) {
		closep(&map.folder_fd);
		map.folder_fd = -1;
	}
	/* A stale map must be seen before the process adds to it. */
	open_map(jit, &map);
	*(struct jit_map *)table_ensure(&jit->maps, key_number(pid)) = map;
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	const struct mmap_record *mmap = code->mmap;
	if (mapped_code_is_generated(code) &&
	    !table_find(&jit_of(self)->maps, key_number(mmap->pid)))
		follow(jit_of(self), mmap->pid, mmap->tid, code->time + 1, code->born);
}

static void forked(struct runtime *self, uint32_t parent_pid, uint32_t pid, uint64_t time)
{
	struct jit *jit = jit_of(self);
	struct jit_map *parent = table_find(&jit->maps, key_number(parent_pid));
	if (!parent)
		return;
	/* What the child inherits goes ahead of the fork, for those who do not sort by time. */
	poll_map(jit, parent, CHUNKS_A_POLL);
	follow(jit, pid, pid, time + 1, time);
}

static void ended(struct runtime *self, uint32_t pid)
{
	struct jit *jit = jit_of(self);
	struct jit_map *map = table_find(&jit->maps, key_number(pid));
	if (!map)
		return;
	poll_map(jit, map, CHUNKS_AT_EXIT);
	closep(&map->folder_fd);
	closep(&map->fd);
	table_remove(&jit->maps, key_number(pid));
}

static void poll_all(struct runtime *self)
{
	struct jit *jit = jit_of(self);
	for (uint32_t i = 0; i < jit->maps.count; i++)
		poll_map(jit, table_value(&jit->maps, i), CHUNKS_A_POLL);
}

static uint64_t polled_until(const struct runtime *self)
{
	const struct table *maps = &jit_of(self)->maps;
	uint64_t oldest = UINT64_MAX;
	for (uint32_t i = 0; i < maps->count; i++)
		oldest = MIN(oldest, ((const struct jit_map *)table_value(maps, i))->polled_at);
	return oldest;
}

static void destroy(struct runtime *self)
{
	struct jit *jit = jit_of(self);
	table_deinit(&jit->maps);
	buffer_deinit(&jit->text);
	free(jit);
}

struct runtime *perf_map_create(const struct runtime_host *host)
{
	struct jit *jit = must_calloc(1, sizeof(*jit));
	*jit = (struct jit){ .runtime = { mapped, forked, ended, poll_all, polled_until, destroy,
					  NULL },
			     .proc = host->proc,
			     .rounds = host->rounds };
	table_init(&jit->maps, sizeof(struct jit_map));
	return &jit->runtime;
}
