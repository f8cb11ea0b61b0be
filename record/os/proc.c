#include "record/os/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/os/io.h"

#define MAX_MAPS_SIZE (256 * MIB)

/* As proc_pid_stat(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TICKS = 14,
	STAT_SYSTEM_TICKS,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_CODE = 26,
	STAT_STACK = 28,
	STAT_CPU = 39,
};
/* The kernel's PF_EXITING and PF_FORKNOEXEC. */
enum { FLAG_EXITING = 0x4, FLAG_NOT_EXECED = 0x40 };

void id_list_deinit(struct id_list *list)
{
	VECTOR_FREE(&list->ids);
}

void proc_list(struct id_list *list, const char *folder_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, folder_format);
	vsnprintf(path, sizeof(path), folder_format, arguments);
	va_end(arguments);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (isdigit((unsigned char)entry->d_name[0]))
			VECTOR_PUSH(&list->ids, (uint32_t)strtoul(entry->d_name, NULL, 10));
	}
	closedir(folder);
}

static bool parse_stat(char *text, struct proc_stat *out)
{
	const char *name = text ? strchr(text, '(') : NULL;
	char *rest = name ? strrchr(name, ')') : NULL;
	if (!rest || !rest[1])
		return false;
	*out = (struct proc_stat){ .state = rest[2] };
	memcpy(out->comm, name + 1, MIN((size_t)(rest - name - 1), COMM_SIZE - 1));
	rest += 2;
	uint64_t fields[STAT_CPU + 1] = { 0 };
	for (size_t i = STAT_STATE; rest && i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
	out->thread_count = (uint32_t)fields[STAT_THREADS];
	out->start_ticks = fields[STAT_START];
	out->stack_start = fields[STAT_STACK];
	out->code_start = fields[STAT_CODE];
	out->cpu = (uint32_t)fields[STAT_CPU];
	out->parent = (uint32_t)fields[STAT_PARENT];
	out->is_exiting = fields[STAT_FLAGS] & FLAG_EXITING;
	out->has_not_execed = fields[STAT_FLAGS] & FLAG_NOT_EXECED;
	out->faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS];
	out->cpu_ticks = fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS];
	return true;
}

bool proc_read_stat(const char *proc, uint32_t tid, struct proc_stat *out)
{
	CLEANUP(freep) char *text = io_read_value("%s/%u/task/%u/stat", proc, tid, tid);
	return parse_stat(text, out);
}

bool proc_read_group_stat(const char *proc, uint32_t tid, struct proc_stat *out)
{
	CLEANUP(freep) char *text = io_read_value("%s/%u/stat", proc, tid);
	return parse_stat(text, out);
}

const char *proc_field(const char *text, const char *name)
{
	for (const char *line = text; *line; line += *line == '\n') {
		if (starts_with(line, name)) {
			const char *colon = line + strlen(name);
			colon += strspn(colon, " \t");
			if (*colon == ':')
				return colon + 1 + strspn(colon + 1, " \t");
		}
		line += strcspn(line, "\n");
	}
	return "";
}

/* Takes the next number of a line; false at its end. */
static bool next_number(const char **line, uint32_t *number)
{
	*line += strspn(*line, " \t");
	if (!isdigit((unsigned char)**line))
		return false;
	char *end;
	*number = (uint32_t)strtoul(*line, &end, 10);
	*line = end;
	return true;
}

static uint32_t last_number(const char *line, uint32_t fallback)
{
	while (next_number(&line, &fallback))
		continue;
	return fallback;
}

static uint64_t mask_field(const char *text, const char *name)
{
	return strtoull(proc_field(text, name), NULL, 16);
}

bool proc_read_status(const char *proc, uint32_t tid, gid_t group, struct proc_status *out)
{
	CLEANUP(freep) char *text = io_read_value("%s/%u/status", proc, tid);
	if (!text)
		return false;
	*out = (struct proc_status){
		.pid = last_number(proc_field(text, "Tgid"), tid),
		.parent = last_number(proc_field(text, "PPid"), 0),
		.real_uid = (uid_t)strtoul(proc_field(text, "Uid"), NULL, 10),
		.file_uid = last_number(proc_field(text, "Uid"), UINT32_MAX),
		.in_group = last_number(proc_field(text, "Gid"), UINT32_MAX) == group,
		.capabilities = mask_field(text, "CapEff"),
		.has_seccomp = last_number(proc_field(text, "Seccomp"), 0),
		.seccomp_filters = last_number(proc_field(text, "Seccomp_filters"), 0),
		.has_no_new_privileges = last_number(proc_field(text, "NoNewPrivs"), 0),
		.tracer = last_number(proc_field(text, "TracerPid"), 0),
		.pending = mask_field(text, "SigPnd") | mask_field(text, "ShdPnd"),
		.blocked = mask_field(text, "SigBlk"),
		.ignored = mask_field(text, "SigIgn"),
		.caught = mask_field(text, "SigCgt"),
	};
	out->inner_pid = last_number(proc_field(text, "NStgid"), out->pid);
	out->inner_tid = last_number(proc_field(text, "NSpid"), tid);
	const char *groups = proc_field(text, "Groups");
	for (uint32_t member; next_number(&groups, &member);)
		out->in_group |= member == group;
	return true;
}

bool proc_read_comm(const char *proc, uint32_t pid, uint32_t tid, char comm[COMM_SIZE])
{
	CLEANUP(freep) char *path = must_format("%s/%u/task/%u/comm", proc, pid, tid);
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	if (!succeeded(io_read_file(path, 4 * KIB, &text)) || !text.size)
		return false;
	const size_t length = MIN(text.size - 1, COMM_SIZE - 1);
	memcpy(comm, text.data, length);
	comm[length] = '\0';
	return true;
}

/* The line ends with the stack pointer and the address, unless the thread is running. */
bool proc_read_blocked_at(const char *proc, uint32_t tid, uint64_t *sp, uint64_t *ip)
{
	CLEANUP(freep) char *path = must_format("%s/%u/task/%u/syscall", proc, tid, tid);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[256] = "";
	errno = 0;
	if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0)
		return false;
	*sp = *ip = 0;
	for (char *rest = strchr(line, ' '); rest && *rest == ' ';) {
		*sp = *ip;
		*ip = strtoull(rest + 1, &rest, 16);
	}
	return *sp != 0;
}

/* The kernel escapes a newline in a path, and nothing else. */
static void restore_newlines(char *path)
{
	static const char escape[] = "\\012";
	for (char *at = path; (at = strstr(at, escape));) {
		memmove(at + 1, at + strlen(escape), strlen(at + strlen(escape)) + 1);
		*at = '\n';
	}
}

static uint64_t take_number(char **rest, int base)
{
	const uint64_t number = strtoull(*rest, rest, base);
	*rest += **rest != '\0';
	return number;
}

struct error *proc_read_maps(const char *proc, uint32_t tid, struct buffer *text)
{
	CLEANUP(freep) char *path = must_format("%s/%u/maps", proc, tid);
	return io_read_file(path, MAX_MAPS_SIZE, text);
}

bool proc_parse_code_mapping(char *line, struct mmap_record *out)
{
	return proc_parse_mapping(line, out) && !out->is_data;
}

bool proc_parse_mapping(char *line, struct mmap_record *out)
{
	const char *access = strchr(line, ' ');
	if (!access || strnlen(access, 6) < 6)
		return false;
	*out = (struct mmap_record){
		.cpumode = PERF_RECORD_MISC_USER,
		.prot = (access[1] == 'r' ? PROT_READ : 0) | (access[2] == 'w' ? PROT_WRITE : 0) |
			(access[3] == 'x' ? PROT_EXEC : 0),
		.is_data = access[3] != 'x',
		.flags = access[4] == 's' ? MAP_SHARED : MAP_PRIVATE,
	};
	out->start = take_number(&line, 16);
	const uint64_t end = take_number(&line, 16);
	if (line != access + 1 || end <= out->start)
		return false;
	out->length = end - out->start;
	line += strlen("r-xp ");
	out->offset = take_number(&line, 16);
	out->mark.major = (uint32_t)take_number(&line, 16);
	out->mark.minor = (uint32_t)take_number(&line, 16);
	out->mark.inode = take_number(&line, 10);
	line += strspn(line, " ");
	restore_newlines(line);
	out->path = *line ? line : "//anon";
	return true;
}
