#include "record/machine.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/proc.h"

static int real_perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
				unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags);
}

static int real_ioctl(int fd, unsigned long request, uintptr_t argument)
{
	return ioctl(fd, request, argument);
}

void machine_init(struct machine *machine)
{
	*machine = (struct machine){ .proc = "/proc",
				     .sys = "/sys",
				     .perf_event_open = real_perf_event_open,
				     .ioctl = real_ioctl };
}

void machine_deinit(struct machine *machine)
{
	VECTOR_FREE(&machine->cpus);
}

static bool read_cpus(const struct machine *machine, const char *which, struct number_list *list)
{
	CLEANUP(freep) char *text = io_read_value("%s/devices/system/cpu/%s", machine->sys, which);
	return text && succeeded(number_list_parse(list, text, UINT16_MAX));
}

struct error *machine_list_cpus(struct machine *machine)
{
	CLEANUP(number_list_deinit) struct number_list online = { 0 };
	if (!read_cpus(machine, "online", &online))
		return error_advise(
			error_new("cannot read %s/devices/system/cpu/online", machine->sys),
			"mount sysfs: mount -t sysfs sysfs /sys");
	VECTOR_FOR_EACH (range, &online.ranges) {
		for (uint32_t cpu = range->first; cpu <= range->last; cpu++)
			VECTOR_PUSH(&machine->cpus, (int)cpu);
	}
	return NULL;
}

struct error *machine_check_view(const struct machine *machine)
{
	CLEANUP(freep) char *link = must_format("%s/self", machine->proc);
	char self[16] = "";
	if (readlink(link, self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
		return error_advise(error_new("%s does not show the processes of our pid namespace",
					      machine->proc),
				    "mount it: mount -t proc proc /proc");
	CLEANUP(freep) char *offsets = io_read_value("%s/timens_offsets", link);
	if (offsets && strcspn(offsets, "123456789") < strcspn(offsets, "\n"))
		return error_advise(
			error_new("our time namespace has another clock than samples do"),
			"record from outside it, with -p or --cgroup");
	return NULL;
}

int machine_open_counter(const struct machine *machine, const struct perf_event_attr *attr,
			 struct counter_target target, int cpu, int group_fd)
{
	struct perf_event_attr copy = *attr;
	copy.size = sizeof(copy);
	const unsigned long flags =
		PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	return machine->perf_event_open(&copy, target.id, cpu, group_fd, flags);
}

long machine_setting(const struct machine *machine, const char *name, long fallback)
{
	CLEANUP(freep) char *text =
		io_read_value("%s/sys/kernel/perf_event_%s", machine->proc, name);
	return text ? strtol(text, NULL, 10) : fallback;
}

bool machine_in_user_namespace(const struct machine *machine)
{
	CLEANUP(freep) char *map = io_read_value("%s/self/uid_map", machine->proc);
	return map && !ends_with(map, " 4294967295");
}

bool machine_has_capability(const struct machine *machine, int capability)
{
	struct proc_status self;
	return proc_read_status(machine->proc, (uint32_t)getpid(), 0, &self) &&
	       (self.capabilities >> capability & 1) && !machine_in_user_namespace(machine);
}

/* The kernel does work for each CPU that is read, so this stops after about one. */
static char *read_first_cpu(const struct machine *machine, size_t size)
{
	CLEANUP(freep) char *path = must_format("%s/cpuinfo", machine->proc);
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

bool machine_cpu_has_flag(const struct machine *machine, const char *flag)
{
	CLEANUP(freep) char *text = read_first_cpu(machine, 8 * KIB);
	CLEANUP(freep) char *flags = field_copy(text, "flags");
	for (char *rest = flags; rest;) {
		if (strcmp(strsep(&rest, " "), flag) == 0)
			return true;
	}
	return false;
}

static void describe_cpu(const struct machine *machine, struct host *host)
{
	CLEANUP(freep) char *text = read_first_cpu(machine, 512);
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
				      machine->sys, machine->cpus.items[0]);

	host->cpus_online = machine->cpus.count;
	host->cpus_available = (uint64_t)machine->cpus.items[machine->cpus.count - 1] + 1;
	CLEANUP(number_list_deinit) struct number_list present = { 0 };
	if (read_cpus(machine, "present", &present))
		host->cpus_available = present.ranges.items[present.ranges.count - 1].last + 1;
}

void machine_describe(const struct machine *machine, struct host *host)
{
	struct utsname names;
	if (uname(&names) == 0) {
		host->hostname = must_strdup(names.nodename);
		host->release = must_strdup(names.release);
		host->arch = must_strdup(names.machine);
	}
	struct sysinfo system;
	if (sysinfo(&system) == 0)
		host->memory_kb = (uint64_t)system.totalram * system.mem_unit / KIB;
	host->page_size = (uint64_t)getpagesize();
	host->boot_id = io_read_value("%s/sys/kernel/random/boot_id", machine->proc);
	describe_cpu(machine, host);
}

uint64_t machine_wall_time(uint64_t time)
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
