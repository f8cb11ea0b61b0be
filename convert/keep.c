#include "convert/keep.h"

#include <inttypes.h>
#include <sys/xattr.h>

#include "convert/input/input.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"

#define MARK_NAME "user.kprof.converted"
#define MARK_SIZE 64

static bool may_be_input(const char *path, bool counts_aggregates)
{
	struct stat status;
	if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    !status.st_size)
		return false;
	CLEANUP(source_deinit) struct source source;
	const struct input_format *format = NULL;
	return !succeeded(source_open(&source, path)) ||
	       (succeeded(input_identify(&source, &format)) &&
		(counts_aggregates || !format->is_aggregate));
}

bool keep_may_be_recording(const char *path)
{
	return may_be_input(path, false);
}

bool keep_may_be_input(const char *path)
{
	return may_be_input(path, true);
}

static char *mark_for(const struct stat *status, bool is_only_copy)
{
	return must_format("%s %" PRIu64 " %" PRIu64, is_only_copy ? "pipe" : "file",
			   (uint64_t)status->st_size, timespec_ns(status->st_mtim));
}

static bool has_mark(int fd, bool is_only_copy)
{
	struct stat status;
	char found[MARK_SIZE] = "";
	if (fstat(fd, &status) < 0 || fgetxattr(fd, MARK_NAME, found, sizeof(found) - 1) < 0)
		return false;
	CLEANUP(freep) char *mark = mark_for(&status, is_only_copy);
	return strcmp(found, mark) == 0;
}

static bool outranks_conversion(int fd, bool is_recent)
{
	(void)is_recent;
	return !has_mark(fd, false);
}

static bool outranks_only_copy(int fd, bool is_recent)
{
	return !has_mark(fd, false) && (is_recent || !has_mark(fd, true));
}

struct error *keep_publish_report(struct outfile *file)
{
	/* It was none at the start, but the run may have been long, or have moved one here. */
	const bool is_in_the_way = !file->is_stream && keep_may_be_recording(file->name);
	if (is_in_the_way)
		log_note("%s has become a recording, which is kept as %s.old", file->name,
			 file->name);
	file->is_precious = outranks_conversion;
	return outfile_publish(file, is_in_the_way);
}

struct error *keep_publish_recording(struct outfile *file, bool is_only_copy)
{
	struct stat status;
	if (file->is_stream)
		return NULL;
	/* Where the file system takes no mark, every earlier file is kept. */
	if (fstat(file->fd, &status) == 0) {
		CLEANUP(freep) char *mark = mark_for(&status, is_only_copy);
		fsetxattr(file->fd, MARK_NAME, mark, strlen(mark), 0);
	}
	file->is_precious = is_only_copy ? outranks_only_copy : outranks_conversion;
	return outfile_publish(file, true);
}
