#include "record/timer/ptrace/descriptor.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"

#define MAX_SOCKET_LIST (64 * MIB)

enum { MINOR_ZERO = 5, MINOR_FULL = 7, MINOR_RANDOM, MINOR_URANDOM };

static unsigned kind_of_device(dev_t device)
{
	const unsigned driver = major(device), unit = minor(device);
	if (driver == MEM_MAJOR)
		return unit == MINOR_ZERO || (unit >= MINOR_FULL && unit <= MINOR_URANDOM) ?
			       IS_GENERATOR :
			       0;
	const bool is_pseudo = driver >= UNIX98_PTY_SLAVE_MAJOR &&
			       driver < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT;
	return is_pseudo || driver == TTY_MAJOR || driver == TTYAUX_MAJOR ? IS_TERMINAL : 0;
}

static unsigned kind_of(const struct stat *status)
{
	if (S_ISCHR(status->st_mode))
		return kind_of_device(status->st_rdev);
	if (S_ISSOCK(status->st_mode))
		return IS_STREAM_SOCKET;
	return S_ISFIFO(status->st_mode) ? IS_PIPE : S_ISREG(status->st_mode) ? IS_FILE : 0;
}

static bool blocks(const struct tracee *tracee, uint32_t fd)
{
	CLEANUP(freep) char *text = io_read_value("%s/%u/fdinfo/%u", tracee->proc, tracee->tid, fd);
	return text && !(strtoul(proc_field(text, "flags"), NULL, 8) & O_NONBLOCK);
}

/* A line holds an address, three numbers, the type, the state and the inode. */
static bool is_listed_as_stream(const struct tracee *tracee, ino_t inode)
{
	CLEANUP(freep) char *path = must_format("%s/%u/net/unix", tracee->proc, tracee->tid);
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	succeeded(io_read_file(path, MAX_SOCKET_LIST, &text));
	for (char *rest = buffer_text(&text); rest;) {
		char *field = strchr(strsep(&rest, "\n"), ' ');
		uint64_t numbers[5] = { 0 };
		for (size_t i = 0; field && i < ARRAY_SIZE(numbers); i++)
			numbers[i] = strtoull(field, &field, 16);
		if (field && strtoull(field, NULL, 10) == inode)
			return numbers[3] == SOCK_STREAM;
	}
	return false;
}

static bool is_stream(const struct tracee *tracee, const char *path, ino_t inode)
{
	char protocol[32] = "";
	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	/* Before Linux 5.15, local sockets of all types go by one name. */
	if (strcmp(protocol, "UNIX") == 0)
		return is_listed_as_stream(tracee, inode);
	return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

bool descriptor_is(const struct tracee *tracee, uint64_t fd, unsigned kinds)
{
	CLEANUP(freep) char *path =
		must_format("%s/%u/fd/%u", tracee->proc, tracee->tid, (uint32_t)fd);
	struct stat status;
	const unsigned kind = stat(path, &status) == 0 ? kind_of(&status) & kinds : 0;
	if (kind <= IS_GENERATOR)
		return kind;
	return blocks(tracee, (uint32_t)fd) &&
	       (kind != IS_STREAM_SOCKET || is_stream(tracee, path, status.st_ino));
}
