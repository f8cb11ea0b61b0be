/*
 * Notes the cgroup of each program as it is first seen, so that the converter can tell which
 * service or container it is a part of. A child that does not exec is taken to be where its parent
 * is.
 */
#include "libutil/os/io.h"
#include "libutil/parse.h"
#include "record/capture/runtimes/runtime.h"

struct cgroups {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table noted; /* Pids. */
};

static struct cgroups *cgroups_of(struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct cgroups, runtime);
}

/* Where there are several hierarchies, systemd's own has the units. */
static const char *find_path(char *text)
{
	static const char systemd[] = ":name=systemd:";
	const char *found = NULL;
	for (char *line; (line = parse_line(&text));) {
		if (strstr(line, systemd))
			return strstr(line, systemd) + strlen(systemd);
		if (starts_with(line, "0::"))
			found = line + strlen("0::");
	}
	return found;
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	struct cgroups *cgroups = cgroups_of(self);
	const uint32_t pid = code->mmap->pid;
	if (!table_insert(&cgroups->noted, key_number(pid)))
		return;
	CLEANUP(freep) char *text = io_read_value("%s/%u/cgroup", cgroups->host->proc, pid);
	const char *path = find_path(text);
	if (path)
		note_record_put(
			round_builder_sideband(cgroups->host->rounds), NOTE_CGROUP,
			&(struct note_record){ .time = code->time,
					       .pid = pid,
					       .tid = pid,
					       .bytes = { (const uint8_t *)path,
							  strnlen(path, NOTE_MAX_BYTES) } });
}

static void ended(struct runtime *self, uint32_t pid)
{
	table_remove(&cgroups_of(self)->noted, key_number(pid));
}

static void destroy(struct runtime *self)
{
	table_deinit(&cgroups_of(self)->noted);
	free(cgroups_of(self));
}

struct runtime *cgroups_create(const struct runtime_host *host)
{
	struct cgroups *cgroups = must_calloc(1, sizeof(*cgroups));
	cgroups->runtime = (struct runtime){ .mapped = mapped, .ended = ended, .destroy = destroy };
	cgroups->host = host;
	table_init(&cgroups->noted, 0);
	return &cgroups->runtime;
}
