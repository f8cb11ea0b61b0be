#include "record/capture/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "libutil/binary/archive.h"
#include "libutil/os/io.h"
#include "record/os/proc.h"
#include "record/os/system.h"

struct search {
	const struct mmap_record *mmap;
	uint64_t mapped_at;
	struct located *out;
	bool is_in_task; /* Only the task's own view is tried, as no file had the inode. */
	bool is_settled; /* The file was found, but is of no use. */
};

static bool is_elf(int fd)
{
	char magic[SELFMAG];
	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool holds_elf(const struct mmap_record *mmap, struct located *file)
{
	file->member_start = 0;
	if (is_elf(file->fd))
		return true;
	/* A JIT maps its code from such a file, and often. */
	if (!(mmap->flags & MAP_SHARED) || file->status.st_nlink)
		file->member_start = archive_member_at(file->fd, 0, mmap->offset);
	return file->member_start;
}

/*
 * True if the file was made or written to after `time`, unless that is 0. A program can set mtime
 * back, but not ctime. Unlinking moves ctime too, and does no harm.
 */
static bool has_changed_since(const struct stat *status, uint64_t time)
{
	return time && timespec_ns(status->st_nlink ? status->st_ctim : status->st_mtim) >
			       system_wall_time(time);
}

/* Devices are not compared: btrfs and overlayfs give stat() another one. */
static bool has_the_inode(const struct search *search)
{
	const struct located *file = search->out;
	if (file->status.st_ino == search->mmap->mark.inode)
		return true;
	/* A record has the inode in overlayfs's layer, which stat() hides once a file is copied up.
	 */
	struct statfs system;
	return search->is_in_task && fstatfs(file->fd, &system) == 0 &&
	       system.f_type == OVERLAYFS_SUPER_MAGIC && search->mapped_at;
}

static bool is_the_mapped_file(struct search *search)
{
	const struct file_mark *mark = &search->mmap->mark;
	struct located *file = search->out;
	if (mark->inode && !has_the_inode(search))
		return false;
	if (!holds_elf(search->mmap, file)) {
		search->is_settled = mark->inode != 0;
		return false;
	}
	file->build_id = build_id_from_file(file->fd);
	if (mark->build_id.size)
		return build_id_matches(&mark->build_id, &file->build_id);
	/* A record with neither is of a file whose build id is all zeros. */
	return (mark->inode || !file->build_id.size) &&
	       !has_changed_since(&file->status, search->mapped_at);
}

static bool try_path(struct search *search, const char *path)
{
	struct located *file = search->out;
	file->fd = search->is_settled ? -1 : io_open_regular(AT_FDCWD, path, 0, &file->status);
	if (file->fd >= 0 && is_the_mapped_file(search))
		return true;
	closep(&file->fd);
	return false;
}

/* Tries a link in /proc, if it bears the mapping's name. */
static bool try_link(struct search *search, const char *link)
{
	char target[PATH_MAX] = "";
	if (readlink(link, target, sizeof(target) - 1) < 0)
		return false;
	CLEANUP(freep) char *name = mmap_plain_path(target);
	CLEANUP(freep) char *wanted = mmap_plain_path(search->mmap->path);
	return strcmp(name, wanted) == 0 && try_path(search, link);
}

static bool try_descriptors(struct search *search, const char *task)
{
	CLEANUP(id_list_deinit) struct id_list fds = { 0 };
	if (!search->is_settled)
		proc_list(&fds, "%s/fd", task);
	VECTOR_FOR_EACH (fd, &fds.ids) {
		CLEANUP(freep) char *link = must_format("%s/fd/%u", task, *fd);
		if (try_link(search, link))
			return true;
	}
	return false;
}

bool locate_mapped_file(const char *proc, const struct mmap_record *mmap, uint64_t mapped_at,
			struct located *out)
{
	struct search search = { .mmap = mmap, .mapped_at = mapped_at, .out = out };
	CLEANUP(freep) char *task = must_format("%s/%u", proc, mmap->tid);
	CLEANUP(freep) char *mapping = must_format("%s/map_files/%" PRIx64 "-%" PRIx64, task,
						   mmap->start, mmap->start + mmap->length);
	CLEANUP(freep) char *in_its_root = must_format("%s/root%s", task, mmap->path);
	CLEANUP(freep) char *program = must_format("%s/exe", task);
	const bool has_no_mark = !mmap->mark.inode && !mmap->mark.build_id.size;
	if (has_no_mark ? try_link(&search, mapping) : try_path(&search, mapping))
		return true;
	if (try_path(&search, in_its_root) || try_link(&search, program) ||
	    try_path(&search, mmap->path) || try_descriptors(&search, task))
		return true;
	search.is_in_task = true;
	return try_link(&search, mapping) || try_link(&search, program) ||
	       try_path(&search, in_its_root);
}

bool locate_may_read(const char *proc, uint32_t tid, const struct stat *status)
{
	const mode_t everyone = S_IRUSR | S_IRGRP | S_IROTH;
	if ((status->st_mode & everyone) == everyone)
		return true;
	struct proc_status task;
	/* Without privilege, a task that we can sample has our own rights. */
	if (!proc_read_status(proc, tid, status->st_gid, &task))
		return geteuid() != 0 && status->st_uid == geteuid();
	if (task.file_uid == 0 && (task.capabilities >> CAP_DAC_OVERRIDE & 1))
		return true;
	if (task.file_uid == status->st_uid)
		return status->st_mode & S_IRUSR;
	return status->st_mode & (task.in_group ? S_IRGRP : S_IROTH);
}
