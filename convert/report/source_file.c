#include "convert/report/source_file.h"

#include <errno.h>
#include <fcntl.h>

#include "libutil/os/io.h"
#include "libutil/parse.h"
#include "libutil/text.h"

#define LARGEST_SOURCE (64 * MIB)

/* The latest that the binary can have been built: a copy of it is younger than it. */
static uint64_t built_by(struct names *names, struct binary *binary)
{
	const struct build *build = names_build_of(names, binary);
	const uint64_t times[] = { binary->has_identity ? binary->identity.mtime_ns : 0,
				   build && build->image->path ?
					   timespec_ns(build->image->status.st_mtim) :
					   0 };
	uint64_t earliest = UINT64_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		earliest = times[i] ? MIN(earliest, times[i]) : earliest;
	const uint64_t ran_at = names->model->recording->host.wall_time;
	return earliest == UINT64_MAX && ran_at ? ran_at : earliest;
}

static int open_source(const char *symfs, const char *path, struct stat *status)
{
	CLEANUP(freep) char *moved = symfs ? must_format("%s/%s", symfs, path) : NULL;
	const int fd = moved ? io_open_regular(AT_FDCWD, moved, 0, status) : -1;
	return fd >= 0 ? fd : io_open_regular(AT_FDCWD, path, 0, status);
}

void source_file_load(struct source_file *file, struct names *names, struct binary *binary,
		      const char *path)
{
	*file = (struct source_file){ 0 };
	struct stat status;
	CLEANUP(closep) const int fd =
		open_source(names->model->finder.catalog->search.sources.symfs, path, &status);
	if (fd < 0) {
		file->doubt = errno == ENOENT || errno == ENOTDIR ?
				      must_format("The source file %s is missing; put it there, or "
						  "under --symfs.",
						  path) :
				      must_format("The source file %s cannot be read: %s.", path,
						  strerror(errno));
		return;
	}
	if (!succeeded(io_read_all(fd, path, LARGEST_SOURCE, &file->bytes)) ||
	    strlen(buffer_text(&file->bytes)) < file->bytes.size) {
		file->doubt = must_format("The source file %s is not text of at most %s.", path,
					  text_size(LARGEST_SOURCE).text);
		return;
	}
	for (char *rest = (char *)file->bytes.data, *line; (line = parse_line(&rest));)
		VECTOR_PUSH(&file->lines, line);
	if (timespec_ns(status.st_mtim) > built_by(names, binary))
		file->doubt = must_format("The source file %s is newer than %s, so its lines may "
					  "not be those that ran.",
					  path, basename(binary->name));
}

void source_file_deinit(struct source_file *file)
{
	buffer_deinit(&file->bytes);
	VECTOR_FREE(&file->lines);
	free(file->doubt);
}
