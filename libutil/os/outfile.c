#include "libutil/os/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/os/owner.h"

#define MAX_SYMLINKS 40
#define LOCK_WAIT_MS 2000

/* Where a path leads: a name, which need not exist, in an open folder. */
struct place {
	int folder_fd;
	char *base_name;
	bool exists;
	struct stat status;
};

static void place_deinit(struct place *place)
{
	closep(&place->folder_fd);
	free(place->base_name);
}

static bool is_on_proc(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool place_enter(struct place *place, const char *name, int flags)
{
	CLEANUP(closep) const int parent = place->folder_fd;
	place->folder_fd = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
	return place->folder_fd >= 0;
}

/* Walks one name at a time, to see who owns each symlink. */
static struct error *place_walk(struct place *place, const char *path, int *links_left)
{
	bool in_root = *path == '/';
	if (in_root && !place_enter(place, "/", 0))
		return error_from_errno(errno, "/");
	for (path += strspn(path, "/");; in_root = false) {
		const size_t length = strcspn(path, "/");
		/* qemu-user gives its sysroot for "/", so a top folder goes by its whole path. */
		const size_t slash = in_root && path[length];
		free(place->base_name);
		place->base_name =
			length ? must_strndup(path - slash, slash + length) : must_strdup(".");
		const char *name = place->base_name;
		/* A link in /proc, as /dev/stdout leads to, names an open file and not a path. */
		const int no_follow = is_on_proc(place->folder_fd) ? 0 : AT_SYMLINK_NOFOLLOW;
		place->exists = fstatat(place->folder_fd, name, &place->status, no_follow) == 0;
		if (!place->exists && errno != ENOENT)
			return error_from_errno(errno, "%s", name);
		if (place->exists && S_ISLNK(place->status.st_mode)) {
			if (!owner_trusts(place->status.st_uid))
				return error_advise(
					error_new("%s is a symlink of user %u, which root does not "
						  "follow",
						  name, place->status.st_uid),
					"remove it, or give the path that it leads to");
			char target[PATH_MAX] = "";
			if (readlinkat(place->folder_fd, name, target, sizeof(target) - 1) < 0)
				return error_from_errno(errno, "%s", name);
			if (--*links_left < 0)
				return error_from_errno(ELOOP, "%s", name);
			TRY(place_walk(place, target, links_left));
		}
		if (!path[length])
			return NULL;
		if (!place_enter(place, place->base_name,
				 is_on_proc(place->folder_fd) ? 0 : O_NOFOLLOW))
			return error_from_errno(errno, "%s", place->base_name);
		path += length + strspn(path + length, "/");
	}
}

static struct error *place_find(struct place *place, const char *path)
{
	int links_left = MAX_SYMLINKS;
	*place = (struct place){ .folder_fd = AT_FDCWD };
	if (*path != '/' && !place_enter(place, ".", 0))
		return error_from_errno(errno, "the current folder");
	return place_walk(place, path, &links_left);
}

struct error *outfile_open_folder(const char *path, int *fd)
{
	CLEANUP(place_deinit) struct place place;
	TRY(error_prefix(place_find(&place, path), "cannot open %s", path));
	if (!place_enter(&place, place.base_name, O_NOFOLLOW))
		return error_from_errno(errno, "cannot open %s", path);
	*fd = place.folder_fd;
	place.folder_fd = -1;
	return NULL;
}

static struct outfile *outfile_new(const char *name)
{
	struct outfile *file = must_calloc(1, sizeof(*file));
	*file = (struct outfile){ .fd = -1, .folder_fd = -1, .name = must_strdup(name) };
	return file;
}

static char *new_hidden_name(void)
{
	return must_format(".kprof-%016" PRIx64, random_u64());
}

/* A file with no name vanishes if we are killed, but only /proc can give it one later. */
static bool open_unnamed(struct outfile *file, int folder_fd, const char *base_name, mode_t mode)
{
	file->base_name = must_strdup(base_name);
	file->folder_fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0);
	if (file->folder_fd < 0)
		return false;
	if (access("/proc/self/fd", X_OK) == 0)
		file->fd = openat(folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (file->fd < 0) {
		CLEANUP(freep) char *hidden = new_hidden_name();
		file->fd = openat(folder_fd, hidden, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
		if (file->fd < 0)
			return false;
		file->hidden_name = TAKE(hidden);
	}
	owner_give(file->fd, "");
	/* The lock tells others that it is still being written. */
	flock(file->fd, LOCK_EX | LOCK_NB);
	clock_gettime(CLOCK_REALTIME, &file->created);
	return true;
}

struct error *outfile_create_in(int folder_fd, const char *base_name, mode_t mode,
				struct outfile **out)
{
	CLEANUP(outfile_destroyp) struct outfile *file = outfile_new(base_name);
	if (!open_unnamed(file, folder_fd, base_name, mode))
		return error_from_errno(errno, "cannot write %s", base_name);
	*out = TAKE(file);
	return NULL;
}

/* In a sticky folder, as /tmp is, only its owner may rename or replace a file. */
static bool is_out_of_reach(int folder_fd, const char *name)
{
	struct stat folder, file;
	const uid_t user = geteuid();
	return user != 0 && fstatat(folder_fd, "", &folder, AT_EMPTY_PATH) == 0 &&
	       (folder.st_mode & S_ISVTX) && folder.st_uid != user &&
	       fstatat(folder_fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && file.st_uid != user;
}

/* outfile_publish() would find out too, but only when all the work is done. */
static struct error *check_replaceable(const struct place *place, const char *path)
{
	CLEANUP(freep) char *old = must_format("%s.old", place->base_name);
	const char *name = is_out_of_reach(place->folder_fd, place->base_name) ? place->base_name :
			   is_out_of_reach(place->folder_fd, old)	       ? old :
										 NULL;
	return name ? error_new("cannot write %s: %s belongs to another user", path, name) : NULL;
}

static struct error *open_path(struct outfile *file, const char *path, mode_t mode)
{
	if (!*path)
		return error_new("the output's name is empty");
	CLEANUP(place_deinit) struct place place;
	TRY(error_prefix(place_find(&place, path), "cannot write %s", path));
	const bool on_proc = is_on_proc(place.folder_fd);
	file->is_stream = place.exists && (on_proc || !S_ISREG(place.status.st_mode));
	if (place.exists && !file->is_stream)
		TRY(check_replaceable(&place, path));
	if (file->is_stream)
		file->fd =
			openat(place.folder_fd, place.base_name,
			       O_WRONLY | O_CLOEXEC | O_NOCTTY | (on_proc ? O_APPEND : O_NOFOLLOW));
	else
		open_unnamed(file, place.folder_fd, place.base_name, mode);
	return file->fd < 0 ? error_from_errno(errno, "cannot write %s", path) : NULL;
}

struct error *outfile_standard(int fd, struct outfile **out)
{
	CLEANUP(outfile_destroyp) struct outfile *file =
		outfile_new(fd == STDOUT_FILENO ? "standard output" : "standard error");
	file->is_stream = true;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0)
		return error_from_errno(errno, "cannot write %s", file->name);
	*out = TAKE(file);
	return NULL;
}

struct error *outfile_create(const char *path, mode_t mode, struct outfile **out)
{
	if (strcmp(path, "-") == 0)
		return outfile_standard(STDOUT_FILENO, out);
	CLEANUP(outfile_destroyp) struct outfile *file = outfile_new(path);
	struct error *err = open_path(file, path, mode);
	if (err)
		return err->advice ? err : error_advise(err, "name a file that you can write");
	*out = TAKE(file);
	return NULL;
}

static bool must_be_kept(const struct outfile *file, const char *name)
{
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(file->folder_fd, name, O_NOFOLLOW, &status);
	/* What we may not read could be anything. */
	if (fd < 0)
		return errno == EACCES && file->is_precious;
	const bool is_recent = (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
			       timespec_ns(status.st_mtim) > timespec_ns(file->created);
	return file->is_precious ? file->is_precious(fd, is_recent) : is_recent;
}

static struct error *rename_old(const struct outfile *file, const char *from, const char *to)
{
	if (renameat(file->folder_fd, from, file->folder_fd, to) == 0 || errno == ENOENT)
		return NULL;
	return error_from_errno(errno, "cannot keep the earlier %s as %s", from, to);
}

static bool exists(const struct outfile *file, const char *name)
{
	return fstatat(file->folder_fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) == 0;
}

static struct error *clear_old(const struct outfile *file, const char *old)
{
	if (!must_be_kept(file, old)) {
		/* ext4 is slow to rename a file over another: it writes the file out first. */
		unlinkat(file->folder_fd, old, 0);
		return NULL;
	}
	for (unsigned number = 1;; number++) {
		CLEANUP(freep) char *kept = must_format("%s.%u", old, number);
		if (exists(file, kept))
			continue;
		TRY(rename_old(file, old, kept));
		log_note("the earlier %s is kept as %s", old, kept);
		return NULL;
	}
}

static struct error *move_aside(const struct outfile *file)
{
	if (!exists(file, file->base_name))
		return NULL;
	CLEANUP(freep) char *old = must_format("%s.old", file->base_name);
	TRY(clear_old(file, old));
	return rename_old(file, file->base_name, old);
}

/* Makes our programs take turns. Anyone could hold this lock, so we wait only so long. */
static int lock_folder(const struct outfile *file)
{
	const int fd = openat(file->folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int waited = 0; fd >= 0 && waited < LOCK_WAIT_MS && flock(fd, LOCK_EX | LOCK_NB) < 0 &&
			     errno == EWOULDBLOCK;
	     waited++)
		poll(NULL, 0, 1);
	return fd;
}

struct error *outfile_publish(struct outfile *file, bool keep_old)
{
	if (file->is_stream)
		return NULL;
	const int folder = file->folder_fd;
	if (!file->hidden_name) {
		CLEANUP(freep) char *hidden = new_hidden_name();
		CLEANUP(freep) char *self = must_format("/proc/self/fd/%d", file->fd);
		if (linkat(AT_FDCWD, self, folder, hidden, AT_SYMLINK_FOLLOW) < 0)
			return error_from_errno(errno, "cannot create %s", file->name);
		file->hidden_name = TAKE(hidden);
	}
	CLEANUP(closep) const int lock = keep_old ? lock_folder(file) : -1;
	if (keep_old)
		TRY(move_aside(file));
	if (renameat(folder, file->hidden_name, folder, file->base_name) < 0)
		return error_from_errno(errno, "cannot create %s", file->name);
	free(TAKE(file->hidden_name));
	return NULL;
}

char *outfile_find(const struct outfile *file)
{
	struct stat ours, found;
	if (fstat(file->fd, &ours) < 0)
		return NULL;
	for (int place = -1;; place++) {
		CLEANUP(freep) char *ending = place > 0 ? must_format(".old.%d", place) :
							  must_strdup(place ? "" : ".old");
		CLEANUP(freep) char *name = must_format("%s%s", file->base_name, ending);
		const bool is_there = fstatat(file->folder_fd, name, &found, 0) == 0;
		if (is_there && found.st_ino == ours.st_ino)
			return must_format("%s%s", file->name, ending);
		if (!is_there && place > 0)
			return NULL;
	}
}

void outfile_destroy(struct outfile *file)
{
	if (!file)
		return;
	if (file->hidden_name)
		unlinkat(file->folder_fd, file->hidden_name, 0);
	closep(&file->fd);
	closep(&file->folder_fd);
	free(file->name);
	free(file->base_name);
	free(file->hidden_name);
	free(file);
}
