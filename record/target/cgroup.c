#include "record/target/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/table.h"

static char *find_mount(const struct system *system)
{
	CLEANUP(freep) char *path = must_format("%s/self/mounts", system->proc);
	FILE *mounts = setmntent(path, "re");
	if (!mounts)
		return NULL;
	char *folder = NULL;
	for (const struct mntent *entry; !folder && (entry = getmntent(mounts));) {
		if (strcmp(entry->mnt_type, "cgroup2") == 0)
			folder = must_strdup(entry->mnt_dir);
	}
	endmntent(mounts);
	return folder;
}

static bool try_folder(struct cgroup *cgroup, const char *folder)
{
	const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs info;
	if (fd >= 0 && fstatfs(fd, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC)
		*cgroup = (struct cgroup){ must_strdup(folder), fd };
	else
		closep(&fd);
	return cgroup->folder;
}

struct error *cgroup_open(struct cgroup *cgroup, const struct system *system, const char *path)
{
	if (try_folder(cgroup, path))
		return NULL;
	CLEANUP(freep) char *mount = find_mount(system);
	if (!mount)
		return error_advise(error_new("cgroup v2 is not mounted"),
				    "mount it (mount -t cgroup2 none DIR), or use -p");
	const char *name = starts_with(path, "0::") ? path + strlen("0::") : path;
	CLEANUP(freep) char *folder = must_format("%s/%s", mount, name);
	if (try_folder(cgroup, folder))
		return NULL;
	return error_advise(error_new("there is no cgroup %s in %s", path, mount),
			    "the line 0:: of /proc/PID/cgroup names that of a process");
}

void cgroup_deinit(struct cgroup *cgroup)
{
	if (cgroup->folder)
		close(cgroup->fd);
	free(TAKE(cgroup->folder));
}

static void list_threads(const char *path, struct table *tids)
{
	CLEANUP(freep) char *text = io_read_value("%s/cgroup.threads", path);
	char *rest = text;
	for (const char *line; (line = parse_line(&rest));)
		table_intern(tids, key_number(strtoul(line, NULL, 10)));
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		CLEANUP(freep) char *child = must_format("%s/%s", path, entry->d_name);
		list_threads(child, tids);
	}
	closedir(folder);
}

void cgroup_list_threads(const struct cgroup *cgroup, struct table *tids)
{
	list_threads(cgroup->folder, tids);
}
