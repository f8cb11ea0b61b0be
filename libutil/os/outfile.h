/*
 * outfile: an output that takes its name only when the writer says so.
 * Until outfile_publish() the file has no name, or a hidden one, and an earlier file is untouched.
 * "-", a FIFO or a device is written directly.
 */
#ifndef LIBUTIL_OS_OUTFILE_H
#define LIBUTIL_OS_OUTFILE_H

#include <sys/types.h>
#include <time.h>

#include "libutil/error.h"

struct outfile {
	int fd;
	char *name;	/* For messages. */
	bool is_stream; /* Not a file of our making: it cannot seek, and is not renamed. */
	int folder_fd;
	char *base_name;
	char *hidden_name; /* While the file has one. */
	struct timespec created;
	/* If set, it decides which earlier files are kept. `is_recent`: written in our time. */
	bool (*is_precious)(int fd, bool is_recent);
};

/* `mode` is subject to the umask. */
MUST_CHECK struct error *outfile_create(const char *path, mode_t mode, struct outfile **out);
/* Standard output or standard error. */
MUST_CHECK struct error *outfile_standard(int fd, struct outfile **out);
/* For `base_name` in a folder that is already open. Whatever has that name is replaced. */
MUST_CHECK struct error *outfile_create_in(int folder_fd, const char *base_name, mode_t mode,
					   struct outfile **out);

/*
 * Gives the file its name, and leaves it open. `keep_old` first moves an earlier file to NAME.old.
 * What was there is deleted, unless it is precious or another program has been writing it in our
 * time: then it goes to the first free NAME.old.N.
 */
MUST_CHECK struct error *outfile_publish(struct outfile *file, bool keep_old);
/* Its path by now, as others may have moved it aside. The caller frees it; NULL if it is gone. */
char *outfile_find(const struct outfile *file);

/* Closes the file. One that was never published leaves no trace. Accepts NULL. */
void outfile_destroy(struct outfile *file);

static inline void outfile_destroyp(struct outfile **file)
{
	outfile_destroy(*file);
}

/* Opens a folder as O_PATH. As root it refuses to follow another user's symlink on the way. */
MUST_CHECK struct error *outfile_open_folder(const char *path, int *fd);

#endif
