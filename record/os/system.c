#include "record/os/system.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"

void system_init(struct system *system)
{
	*system = (struct system){ .proc = "/proc", .sys = "/sys" };
}

void system_deinit(struct system *system)
{
	VECTOR_FREE(&system->cpus);
	VECTOR_FREE(&system->all_cpus);
}

static bool read_cpus(const struct system *system, const char *which, struct number_list *list)
{
	CLEANUP(freep) char *text = io_read_value("%s/devices/system/cpu/%s", system->sys, which);
	return text && succeeded(number_list_parse(list, text, UINT16_MAX));
}

/* With SMT off, half of the CPUs are offline for good, and rings for them would be a waste. */
static bool has_smt_off(const struct system *system)
{
	CLEANUP(freep) char *state =
		io_read_value("%s/devices/system/cpu/smt/control", system->sys);
	return state && ends_with(state, "off");
}

struct error *system_list_cpus(struct system *system)
{
	CLEANUP(number_list_deinit) struct number_list online = { 0 };
	if (!read_cpus(system, "online", &online))
		return error_advise(
			error_new("cannot read %s/devices/system/cpu/online", system->sys),
			"mount sysfs: mount -t sysfs sysfs /sys");
	VECTOR_FOR_EACH (range, &online.ranges) {
		for (uint32_t cpu = range->first; cpu <= range->last; cpu++)
			VECTOR_PUSH(&system->cpus, (int)cpu);
	}
	CLEANUP(number_list_deinit) struct number_list present = { 0 };
	const bool has_more = read_cpus(system, "present", &present) && !has_smt_off(system);
	const struct number_list *all = has_more ? &present : &online;
	VECTOR_FOR_EACH (range, &all->ranges) {
		for (uint32_t cpu = range->first; cpu <= range->last; cpu++)
			VECTOR_PUSH(&system->all_cpus, (int)cpu);
	}
	return NULL;
}

bool system_was_online(const struct system *system, int cpu)
{
	VECTOR_FOR_EACH (online, &system->cpus) {
		if (*online == cpu)
			return true;
	}
	return false;
}

struct error *system_check_view(const struct system *system)
{
	CLEANUP(freep) char *link = must_format("%s/self", system->proc);
	char self[16] = "";
	if (readlink(link, self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
		return error_advise(error_new("%s does not show the processes of our pid namespace",
					      system->proc),
				    "mount it: mount -t proc proc /proc");
	CLEANUP(freep) char *offsets = io_read_value("%s/timens_offsets", link);
	if (offsets && strcspn(offsets, "123456789") < strcspn(offsets, "\n"))
		return error_advise(
			error_new("our time namespace has another clock than samples do"),
			"record from outside it, with -p or --cgroup");
	return NULL;
}

long system_perf_setting(const struct system *system, const char *name, long fallback)
{
	CLEANUP(freep) char *text =
		io_read_value("%s/sys/kernel/perf_event_%s", system->proc, name);
	return text ? strtol(text, NULL, 10) : fallback;
}

bool system_in_user_namespace(const struct system *system)
{
	CLEANUP(freep) char *map = io_read_value("%s/self/uid_map", system->proc);
	return map && !ends_with(map, " 4294967295");
}

bool system_has_capability(const struct system *system, int capability)
{
	struct proc_status self;
	return proc_read_status(system->proc, (uint32_t)getpid(), 0, &self) &&
	       (self.capabilities >> capability & 1) && !system_in_user_namespace(system);
}

/* The kernel does work for each CPU that is read, so this stops after about one. */
static char *read_first_cpu(const struct system *system, size_t size)
{
	CLEANUP(freep) char *path = must_format("%s/cpuinfo", system->proc);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *text = must_calloc(size + 1, 1);
	size_t got;
	if (fd >= 0)
		succeeded(io_read_at(fd, path, 0, text, size, &got));
	return text;
}

static char *field_copy(const char *text, const char *name)
{
	const char *value = proc_field(text, name);
	return *value && *value != '\n' ? must_strndup(value, strcspn(value, "\n")) : NULL;
}

bool system_cpu_has_flag(const struct system *system, const char *flag)
{
	CLEANUP(freep) char *text = read_first_cpu(system, 8 * KIB);
	CLEANUP(freep) char *flags = field_copy(text, "flags");
	for (char *rest = flags; rest;) {
		if (strcmp(strsep(&rest, " "), flag) == 0)
			return true;
	}
	return false;
}

static void describe_cpu(const struct system *system, struct host *host)
{
	CLEANUP(freep) char *text = read_first_cpu(system, 512);
	CLEANUP(freep) char *vendor = field_copy(text, "vendor_id");
	host->cpu_name = field_copy(text, "model name");
	if (vendor)
		host->cpu_id = must_format("%s,%ld,%ld,%ld", vendor,
					   strtol(proc_field(text, "cpu family"), NULL, 10),
					   strtol(proc_field(text, "model"), NULL, 10),
					   strtol(proc_field(text, "stepping"), NULL, 10));
	else
		host->cpu_id =
			io_read_value("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
				      system->sys, system->cpus.items[0]);

	host->cpus_online = system->cpus.count;
	host->cpus_available = (uint64_t)system->cpus.items[system->cpus.count - 1] + 1;
	CLEANUP(number_list_deinit) struct number_list present = { 0 };
	if (read_cpus(system, "present", &present))
		host->cpus_available = present.ranges.items[present.ranges.count - 1].last + 1;
}

char *system_boot_id(const struct system *system)
{
	return io_read_value("%s/sys/kernel/random/boot_id", system->proc);
}

void system_describe(const struct system *system, struct host *host)
{
	struct utsname names;
	if (uname(&names) == 0) {
		host->hostname = must_strdup(names.nodename);
		host->release = must_strdup(names.release);
		host->arch = must_strdup(names.machine);
	}
	struct sysinfo info;
	if (sysinfo(&info) == 0)
		host->memory_kb = (uint64_t)info.totalram * info.mem_unit / KIB;
	host->page_size = (uint64_t)getpagesize();
	host->boot_id = system_boot_id(system);
	describe_cpu(system, host);
}

uint64_t system_wall_time(uint64_t time)
{
	struct timespec now;
	uint64_t before, after;
	/* Preemption between the clocks would make an untouched file seem newer than its use. */
	int tries = 8;
	do {
		before = monotonic_ns();
		clock_gettime(CLOCK_REALTIME, &now);
		after = monotonic_ns();
	} while (after - before > 20 * NS_PER_US && --tries);
	return timespec_ns(now) - after + time;
}
