#include "record/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/stream/block.h"

#define READY_WAIT_MS 3000

/* Beside this program if it is there; otherwise a name to look for on PATH. */
static char *find_converter(void)
{
	char self[PATH_MAX] = "";
	const char *slash =
		readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? strrchr(self, '/') : NULL;
	CLEANUP(freep) char *beside =
		slash ? must_format("%.*s/" CONVERT_PROGRAM, (int)(slash - self), self) : NULL;
	return beside && access(beside, X_OK) == 0 ? TAKE(beside) : must_strdup(CONVERT_PROGRAM);
}

static struct error *spawn(struct output *output, const char *const *words, int input, int ready_fd)
{
	/* Not an argument, which an older converter would refuse. */
	CLEANUP(freep) char *ready = must_format(READY_VARIABLE "=%d", MAX(ready_fd, 0));
	VECTOR(char *) variables = { 0 };
	VECTOR_PUSH(&variables, ready);
	for (char **variable = environ; *variable; variable++)
		VECTOR_PUSH(&variables, *variable);
	VECTOR_PUSH(&variables, NULL);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	pid_t pid;
	const int errnum =
		posix_spawnp(&pid, words[0], &actions, NULL, (char *const *)words, variables.items);
	VECTOR_FREE(&variables);
	posix_spawn_file_actions_destroy(&actions);
	if (errnum)
		return error_advise(
			error_from_errno(errnum, "cannot run " CONVERT_PROGRAM),
			"install it beside kprof-record or on PATH, or record to a file");
	output->converter = pid;
	return NULL;
}

static struct error *start_converter(struct output *output, const struct output_settings *settings,
				     int input, int ready_fd)
{
	CLEANUP(freep) char *program = find_converter();
	VECTOR(const char *) words = { 0 };
	VECTOR_PUSH(&words, program);
	if (settings->live) {
		VECTOR_PUSH(&words, "--live");
		VECTOR_PUSH(&words, "--no-perf-data");
	}
	if (settings->no_cache)
		VECTOR_PUSH(&words, "--no-buildid-cache");
	if (settings->cache_folder) {
		VECTOR_PUSH(&words, "--buildid-dir");
		VECTOR_PUSH(&words, settings->cache_folder);
	}
	VECTOR_FOR_EACH (word, &settings->convert_args)
		VECTOR_PUSH(&words, *word);
	VECTOR_PUSH(&words, "-");
	VECTOR_PUSH(&words, NULL);
	struct error *err = spawn(output, words.items, input, ready_fd);
	VECTOR_FREE(&words);
	return err;
}

/* Otherwise the first write would tell, when the command has started and FILE.old is gone. */
static struct error *create_file(const char *path, struct outfile **file)
{
	TRY(outfile_create(path, OUTPUT_MODE, file));
	struct statvfs disk;
	if ((*file)->is_stream || fstatvfs((*file)->fd, &disk) < 0 || !disk.f_blocks ||
	    (geteuid() ? disk.f_bavail : disk.f_bfree))
		return NULL;
	return error_advise(error_from_errno(ENOSPC, "cannot write %s", path),
			    "free some space, or write to another file system");
}

/*
 * It says a word once it has checked its arguments and opened its outputs. An older one says none,
 * and one that writes to a FIFO may be waiting for a reader that waits for the command.
 */
static struct error *await_converter(struct output *output, int ready_fd)
{
	if (poll(&(struct pollfd){ .fd = ready_fd, .events = POLLIN }, 1, READY_WAIT_MS) == 0)
		return NULL;
	char word;
	size_t got;
	TRY(io_read_some(ready_fd, CONVERT_PROGRAM, &word, sizeof(word), &got));
	output->converter_draws = got && word == READY_TO_DRAW;
	if (got)
		return NULL;
	return error_advise(error_first(output_finish(output),
					error_new(CONVERT_PROGRAM " ended without reading")),
			    "nothing was run or recorded; check --convert-args");
}

static struct error *open_converter(struct output *output, const struct output_settings *settings)
{
	/* With no arguments, nothing else can be wrong, and we need not wait for it. */
	const bool is_plain = !settings->convert_args.count && !settings->live;
	CLEANUP(outfile_destroyp) struct outfile *trial = NULL;
	if (is_plain)
		TRY(create_file("perf.data", &trial));
	int ends[2], ready[2] = { -1, -1 };
	if (pipe2(ends, O_CLOEXEC) < 0 || (!is_plain && pipe(ready) < 0))
		return error_from_errno(errno, "cannot make a pipe");
	CLEANUP(closep) const int ready_fd = ready[0];
	fcntl(ready_fd, F_SETFD, FD_CLOEXEC);
	struct error *err = start_converter(output, settings, ends[0], ready[1]);
	close(ends[0]);
	closep(&ready[1]);
	if (err)
		close(ends[1]);
	output->fd = ends[1];
	output->name = "to " CONVERT_PROGRAM;
	return err || is_plain ? err : await_converter(output, ready_fd);
}

struct error *output_open(struct output *output, const struct output_settings *settings)
{
	if (settings->convert) {
		TRY(open_converter(output, settings));
	} else {
		TRY(create_file(settings->path, &output->file));
		output->fd = output->file->fd;
		output->name = output->file->name;
	}
	if (isatty(output->fd))
		return error_advise(
			error_new("%s is a terminal, and a recording is binary data", output->name),
			"pipe it into kprof-convert -, or name a file with -o");
	/* If it is a pipe, one that holds a whole block wakes both ends less often. */
	fcntl(output->fd, F_SETPIPE_SZ, (int)MIB);
	return NULL;
}

bool output_takes_stdout(const struct output *output)
{
	struct stat ours, standard;
	return output->file && fstat(output->fd, &ours) == 0 &&
	       fstat(STDOUT_FILENO, &standard) == 0 && is_same_inode(&ours, &standard) &&
	       !S_ISCHR(ours.st_mode);
}

struct error *output_publish(struct output *output)
{
	return output->file ? outfile_publish(output->file, true) : NULL;
}

struct error *output_finish(struct output *output)
{
	if (!output->converter)
		return NULL;
	close(output->fd);
	int status = 0;
	const pid_t pid = (pid_t)TEMP_FAILURE_RETRY(waitpid(output->converter, &status, 0));
	output->converter = 0;
	if (pid < 0)
		return error_from_errno(errno, "cannot wait for " CONVERT_PROGRAM);
	if (WIFSIGNALED(status))
		return error_new(CONVERT_PROGRAM " was ended by a signal: %s",
				 strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		return error_new(CONVERT_PROGRAM " failed with exit status %d",
				 WEXITSTATUS(status));
	return NULL;
}

void output_deinit(struct output *output)
{
	if (output->converter)
		kill(output->converter, SIGKILL);
	succeeded(output_finish(output));
	outfile_destroy(TAKE(output->file));
}
