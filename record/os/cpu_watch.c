#include "record/os/cpu_watch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libutil/os/io.h"

static uint64_t count_uevents(const struct cpu_watch *watch)
{
	char text[32] = "";
	return pread(watch->uevents_fd, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10) :
									 0;
}

/* The kernel makes this folder anew, with a new inode, each time that it brings the CPU up. */
static ino_t topology_of(const struct system *system, int cpu)
{
	CLEANUP(freep) char *path =
		must_format("%s/devices/system/cpu/cpu%d/topology", system->sys, cpu);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The folder is there a moment before the CPU is; the uevent comes after both. */
static bool is_up(const struct system *system, int cpu)
{
	CLEANUP(freep) char *state =
		io_read_value("%s/devices/system/cpu/cpu%d/online", system->sys, cpu);
	return state && *state == '1';
}

void cpu_watch_init(struct cpu_watch *watch, const struct system *system)
{
	CLEANUP(freep) char *path = must_format("%s/kernel/uevent_seqnum", system->sys);
	*watch = (struct cpu_watch){
		.system = system,
		.uevents_fd = open(path, O_RDONLY | O_CLOEXEC),
		.topologies = must_calloc(system->all_cpus.count, sizeof(ino_t)),
	};
	watch->uevents = count_uevents(watch);
	for (size_t i = 0; i < system->all_cpus.count; i++)
		watch->topologies[i] = topology_of(system, system->all_cpus.items[i]);
}

void cpu_watch_deinit(struct cpu_watch *watch)
{
	if (watch->system)
		closep(&watch->uevents_fd);
	free(watch->topologies);
}

void cpu_watch_poll(struct cpu_watch *watch, void (*came_online)(void *context, int cpu),
		    void *context)
{
	if (!watch->system)
		return;
	const uint64_t uevents = count_uevents(watch);
	if (uevents == watch->uevents)
		return;
	watch->uevents = uevents;
	for (size_t i = 0; i < watch->system->all_cpus.count; i++) {
		const int cpu = watch->system->all_cpus.items[i];
		const ino_t topology = topology_of(watch->system, cpu);
		if (!topology || topology == watch->topologies[i] || !is_up(watch->system, cpu))
			continue;
		watch->topologies[i] = topology;
		came_online(context, cpu);
	}
}
