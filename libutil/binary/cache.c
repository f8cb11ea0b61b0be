/*
 * The folder .kprof is the ledger of what we stored: a symlink ID-INODE to each copy, whose own
 * time says when the copy was last used. Below the cache's top, no symlink is ever followed.
 */
#include "libutil/binary/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/outfile.h"
#include "libutil/os/owner.h"

#define LEDGER ".kprof"
/* In the ledger's name for a copy that came out of a recording, after the id. */
#define EMBEDDED_MARK "-embedded"
#define LINKS ".build-id"

char *cache_default_folder(void)
{
	const char *home = getenv("HOME");
	uid_t uid;
	gid_t gid;
	if (owner_sudo_caller(&uid, &gid)) {
		const struct passwd *user = getpwuid(0);
		const bool is_roots = !home || (user && strcmp(home, user->pw_dir) == 0);
		if (is_roots && (user = getpwuid(uid)))
			home = user->pw_dir;
	}
	return home && *home ? must_format("%s/.debug", home) : NULL;
}

/* PATH/ID, made of nothing but plain names. */
static char *entry_folder(const char *path, const struct build_id *id)
{
	struct buffer folder = { 0 };
	CLEANUP(freep) char *copy = must_strdup(path);
	char *rest;
	for (char *name = strtok_r(copy, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		const bool is_ours =
			!folder.size && (strcmp(name, LEDGER) == 0 || strcmp(name, LINKS) == 0);
		const bool is_dots = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
		buffer_printf(&folder, "%s%.*s/", is_ours || is_dots ? "_" : "", NAME_MAX, name);
	}
	const struct build_id known_to_perf = build_id_for_perf(id);
	buffer_put_text(&folder, build_id_hex(&known_to_perf).text);
	return buffer_text(&folder);
}

static const char *copy_name(const char *path)
{
	return strcmp(path, VDSO_NAME) == 0 ? "vdso" : "elf";
}

char *cache_entry_path(const char *folder, const char *path, const struct build_id *id)
{
	CLEANUP(freep) char *entry = entry_folder(path, id);
	return must_format("%s/%s/%s", folder, entry, copy_name(path));
}

char *cache_link_path(const char *folder, const struct build_id *id, const char *suffix)
{
	const struct build_id_text hex = build_id_hex(id);
	return must_format("%s/" LINKS "/%.2s/%s%s", folder, hex.text, hex.text + 2, suffix);
}

/* Opens `path` below `top`; -1 with errno set on failure. */
static int open_below(int top, const char *path, bool create)
{
	int fd = fcntl(top, F_DUPFD_CLOEXEC, 0);
	CLEANUP(freep) char *copy = must_strdup(path);
	char *rest;
	for (char *name = strtok_r(copy, "/", &rest); name && fd >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		CLEANUP(closep) const int parent = fd;
		if (strcmp(name, "..") == 0) {
			errno = EINVAL;
			return -1;
		}
		const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
		fd = openat(parent, name, flags);
		if (fd >= 0 || !create || errno != ENOENT)
			continue;
		const bool made = mkdirat(parent, name, 0700) == 0;
		if (!made && errno != EEXIST)
			return -1;
		fd = openat(parent, name, flags);
		if (made && fd >= 0)
			owner_give(fd, "");
	}
	return fd;
}

static struct error *open_top(const char *folder, int *fd)
{
	CLEANUP(error_destroyp) struct error *err = outfile_open_folder(folder, fd);
	if (!err || err->errnum != ENOENT)
		return TAKE(err);
	/* Only the last part is made: a home that is not there is not ours to create. */
	CLEANUP(freep) char *copy = must_strdup(folder);
	for (size_t length = strlen(copy); length > 1 && copy[length - 1] == '/';)
		copy[--length] = '\0';
	const char *slash = strrchr(copy, '/');
	CLEANUP(freep) char *parent_path =
		slash ? must_strndup(copy, (size_t)(slash - copy) + 1) : must_strdup(".");
	CLEANUP(closep) int parent = -1;
	TRY(outfile_open_folder(parent_path, &parent));
	*fd = open_below(parent, slash ? slash + 1 : copy, true);
	return *fd < 0 ? error_from_errno(errno, "cannot create %s", folder) : NULL;
}

static struct error *copy_bytes(const struct cache_item *item, const struct outfile *copy)
{
	uint64_t got;
	TRY(io_copy(item->fd, item->offset, item->size, copy->fd, "the copy", &got));
	struct stat status;
	if (got < item->size ||
	    (item->is_original && (fstat(item->fd, &status) < 0 ||
				   !has_size_and_time(&status, item->size, item->mtime_ns))))
		return error_new("%s changed before it was copied", item->path);
	const struct timespec time = { .tv_sec = (time_t)(item->mtime_ns / NS_PER_S),
				       .tv_nsec = (long)(item->mtime_ns % NS_PER_S) };
	if (futimens(copy->fd, (const struct timespec[]){ time, time }) < 0)
		return error_from_errno(errno, "cannot set the time of the copy");
	return NULL;
}

static char *ledger_name(const struct build_id *id, const struct stat *copy, bool is_embedded)
{
	const struct build_id known_to_perf = build_id_for_perf(id);
	return must_format("%s%s-%ju", build_id_hex(&known_to_perf).text,
			   is_embedded ? EMBEDDED_MARK : "", (uintmax_t)copy->st_ino);
}

/* Makes `folder`/`name` a symlink to `target`, unless it leads somewhere already. */
static struct error *add_link(int top, const char *folder, const char *name, const char *target)
{
	CLEANUP(closep) const int fd = open_below(top, folder, true);
	if (fd >= 0 && faccessat(fd, name, F_OK, 0) == 0)
		return NULL;
	if (fd >= 0)
		unlinkat(fd, name, 0);
	if (fd >= 0 && symlinkat(target, fd, name) == 0)
		owner_give(fd, name);
	else if (errno != EEXIST)
		return error_from_errno(errno, "cannot write to %s", folder);
	return NULL;
}

static struct error *link_by_id(int top, const struct build_id *id, const char *entry)
{
	const struct build_id known_to_perf = build_id_for_perf(id);
	const struct build_id_text hex = build_id_hex(&known_to_perf);
	CLEANUP(freep) char *folder = must_format(LINKS "/%.2s", hex.text);
	CLEANUP(freep) char *target = must_format("../../%s", entry);
	return add_link(top, folder, hex.text + 2, target);
}

/* perf's entry may be a hard link to the original, which a write in place would change. */
static bool is_good_copy(const struct cache_item *item, const struct stat *copy)
{
	return !item->is_original ||
	       (copy->st_nlink == 1 && has_size_and_time(copy, item->size, item->mtime_ns));
}

/* False if the ledger has no such copy. */
static bool mark_used(int top, const struct build_id *id, const struct stat *copy, bool is_embedded)
{
	CLEANUP(freep) char *listed = ledger_name(id, copy, is_embedded);
	CLEANUP(closep) const int ledger = open_below(top, LEDGER, false);
	return ledger >= 0 && utimensat(ledger, listed, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

static struct error *store(int top, const struct cache_item *item)
{
	CLEANUP(freep) char *entry = entry_folder(item->path, &item->id);
	CLEANUP(closep) const int entry_fd = open_below(top, entry, true);
	if (entry_fd < 0)
		return error_from_errno(errno, "cannot create %s", entry);

	const char *name = copy_name(item->path);
	struct stat status;
	bool is_ours = true;
	if (fstatat(entry_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		is_ours = mark_used(top, &item->id, &status, false) ||
			  mark_used(top, &item->id, &status, true);
		if (is_good_copy(item, &status))
			return link_by_id(top, &item->id, entry);
	}

	CLEANUP(outfile_destroyp) struct outfile *copy = NULL;
	TRY(outfile_create_in(entry_fd, name, 0600, &copy));
	TRY(copy_bytes(item, copy));
	TRY(outfile_publish(copy, false));
	if (is_ours && fstat(copy->fd, &status) == 0) {
		CLEANUP(freep) char *listed = ledger_name(&item->id, &status, item->is_embedded);
		CLEANUP(freep) char *target = must_format("../%s/%s", entry, name);
		TRY(add_link(top, LEDGER, listed, target));
	}
	return link_by_id(top, &item->id, entry);
}

struct error *cache_store(const char *folder, const struct cache_item *item)
{
	if (item->id.size < 2)
		return error_new("the build id of %s is too short to file it under", item->path);
	CLEANUP(closep) int top = -1;
	TRY(open_top(folder, &top));
	return error_prefix(store(top, item), "%s", folder);
}

struct stored_copy {
	char *listed; /* Its name in the ledger. */
	char *entry;  /* PATH/ID, then a NUL and the copy's name. */
	uint64_t size;
	uint64_t used_at;
};

static const char *stored_name(const struct stored_copy *copy)
{
	return copy->entry + strlen(copy->entry) + 1;
}

/* False if the copy is gone, or another file has taken its place. */
static bool look_up(int top, int ledger, const char *listed, struct stored_copy *out)
{
	char target[PATH_MAX] = "";
	struct stat link, copy;
	if (readlinkat(ledger, listed, target, sizeof(target) - 1) < 0 ||
	    !starts_with(target, "../") || fstatat(ledger, listed, &link, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	CLEANUP(freep) char *entry = must_strdup(target + strlen("../"));
	char *slash = strrchr(entry, '/');
	if (!slash)
		return false;
	*slash = '\0';
	CLEANUP(closep) const int folder = open_below(top, entry, false);
	if (folder < 0 || fstatat(folder, slash + 1, &copy, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	CLEANUP(freep) char *inode = must_format("-%ju", (uintmax_t)copy.st_ino);
	if (!ends_with(listed, inode))
		return false;
	*out = (struct stored_copy){ must_strdup(listed), TAKE(entry), (uint64_t)copy.st_size,
				     timespec_ns(link.st_mtim) };
	return true;
}

static void remove_below(int top, const char *folder, const char *name, int flags)
{
	CLEANUP(closep) const int fd = open_below(top, folder, false);
	if (fd >= 0)
		unlinkat(fd, name, flags);
}

static void evict(int top, int ledger, struct stored_copy *copy)
{
	remove_below(top, copy->entry, stored_name(copy), 0);
	unlinkat(ledger, copy->listed, 0);
	/* Folders go only if they are empty. */
	for (char *slash; (slash = strrchr(copy->entry, '/'));) {
		*slash = '\0';
		remove_below(top, copy->entry, slash + 1, AT_REMOVEDIR);
	}
	unlinkat(top, copy->entry, AT_REMOVEDIR);

	CLEANUP(freep) char *links = must_format(LINKS "/%.2s", copy->listed);
	CLEANUP(freep) char *id = must_strndup(copy->listed, strcspn(copy->listed, "-"));
	CLEANUP(closep) const int fd = open_below(top, links, false);
	if (fd >= 0 && strlen(id) > 2 && faccessat(fd, id + 2, F_OK, 0) < 0)
		unlinkat(fd, id + 2, 0);
}

static int newest_first(const void *left, const void *right)
{
	const struct stored_copy *a = left, *b = right;
	return COMPARE(b->used_at, a->used_at);
}

/* Only the copies whose names in the ledger hold `mark` count. */
static void trim(const char *folder, uint64_t limit, const char *mark)
{
	CLEANUP(closep) int top = -1;
	if (!succeeded(outfile_open_folder(folder, &top)))
		return;
	const int ledger = openat(top, LEDGER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *listing = ledger < 0 ? NULL : fdopendir(ledger);
	if (!listing) {
		closep(&ledger);
		return;
	}
	VECTOR(struct stored_copy) copies = { 0 };
	for (const struct dirent *item; (item = readdir(listing));) {
		struct stored_copy copy;
		if (!strstr(item->d_name, mark))
			continue;
		if (look_up(top, ledger, item->d_name, &copy))
			VECTOR_PUSH(&copies, copy);
		else if (*item->d_name != '.')
			unlinkat(ledger, item->d_name, 0);
	}
	VECTOR_SORT(&copies, newest_first);
	uint64_t total = 0;
	VECTOR_FOR_EACH (copy, &copies) {
		total += copy->size;
		if (total > limit)
			evict(top, ledger, copy);
		free(copy->listed);
		free(copy->entry);
	}
	VECTOR_FREE(&copies);
	closedir(listing);
}

void cache_trim(const char *folder, uint64_t limit)
{
	trim(folder, limit, "");
}

void cache_trim_embedded(const char *folder, uint64_t limit)
{
	trim(folder, limit, EMBEDDED_MARK);
}
