/*
 * Notes the cgroup of each program, so that the converter can tell which service or container it is
 * a part of. A child that does not exec, or that ends at once, is taken to be where its parent is.
 */
#include "libutil/os/io.h"
#include "libutil/parse.h"
#include "record/capture/runtimes/runtime.h"

/* Most programs of a script have ended by then, and reading them all would add a tenth to our work.
 */
#define LEAST_AGE (30 * NS_PER_MS)

struct cgroups {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table seen;   /* Pids. */
	struct table unread; /* By pid, when it was first seen. */
};

static struct cgroups *cgroups_of(const struct runtime *runtime)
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

static void put_note(const struct runtime_host *host, uint32_t pid, uint64_t time)
{
	CLEANUP(freep) char *text = io_read_value("%s/%u/cgroup", host->proc, pid);
	const char *path = find_path(text);
	if (path)
		note_record_put(
			round_builder_sideband(host->rounds), NOTE_CGROUP,
			&(struct note_record){ .time = time,
					       .pid = pid,
					       .tid = pid,
					       .bytes = { (const uint8_t *)path,
							  strnlen(path, NOTE_MAX_BYTES) } });
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	struct cgroups *cgroups = cgroups_of(self);
	const struct key pid = key_number(code->mmap->pid);
	if (table_insert(&cgroups->seen, pid))
		*(uint64_t *)table_ensure(&cgroups->unread, pid) = code->since;
}

static void ended(struct runtime *self, uint32_t pid)
{
	table_remove(&cgroups_of(self)->seen, key_number(pid));
	table_remove(&cgroups_of(self)->unread, key_number(pid));
}

static void poll_unread(struct runtime *self)
{
	struct table *unread = &cgroups_of(self)->unread;
	const uint64_t now = monotonic_ns();
	for (uint32_t i = unread->count; i--;) {
		const struct key pid = *table_key(unread, i);
		const uint64_t time = *(const uint64_t *)table_value(unread, i);
		if (time + LEAST_AGE > now)
			continue;
		put_note(cgroups_of(self)->host, (uint32_t)pid.low, time);
		table_remove(unread, pid);
	}
}

static uint64_t polled_until(const struct runtime *self)
{
	const struct table *unread = &cgroups_of(self)->unread;
	uint64_t oldest = UINT64_MAX;
	for (uint32_t i = 0; i < unread->count; i++)
		oldest = MIN(oldest, *(const uint64_t *)table_value(unread, i));
	return oldest;
}

static void destroy(struct runtime *self)
{
	table_deinit(&cgroups_of(self)->seen);
	table_deinit(&cgroups_of(self)->unread);
	free(cgroups_of(self));
}

struct runtime *cgroups_create(const struct runtime_host *host)
{
	struct cgroups *cgroups = must_calloc(1, sizeof(*cgroups));
	cgroups->runtime = (struct runtime){ .mapped = mapped,
					     .ended = ended,
					     .poll = poll_unread,
					     .polled_until = polled_until,
					     .destroy = destroy };
	cgroups->host = host;
	table_init(&cgroups->seen, 0);
	table_init(&cgroups->unread, sizeof(uint64_t));
	return &cgroups->runtime;
}
