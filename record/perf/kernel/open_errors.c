#include "record/perf/kernel/open_errors.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/proc.h"
#include "record/perf/events/pmu.h"

#define CAPABILITY_PERFMON 38
#define NO_SETTING LONG_MIN

static bool is_privileged(const struct system *system)
{
	return system_has_capability(system, CAPABILITY_PERFMON) ||
	       system_has_capability(system, CAP_SYS_ADMIN);
}

/* The kernel rejects unknown flags before it checks anything else; a filter answers first. */
static bool is_filtered(const struct perf_kernel *kernel)
{
	struct proc_status self;
	struct perf_event_attr attr = { 0 };
	return proc_read_status(kernel->system->proc, (uint32_t)getpid(), 0, &self) &&
	       self.has_seccomp && kernel->perf_event_open(&attr, 0, -1, -1, ~0UL) < 0 &&
	       errno != EINVAL;
}

static struct error *needs_level(const struct system *system, const char *what, int level)
{
	const long current = system_perf_setting(system, "paranoid", 0);
	struct error *err =
		error_new("%s is not allowed: kernel.perf_event_paranoid is %ld", what, current);
	if (system_in_user_namespace(system))
		return error_advise(err,
				    "capabilities in a user namespace do not count: record from "
				    "outside it, or run there: sudo sysctl "
				    "kernel.perf_event_paranoid=%d",
				    level);
	/* Debian's levels above 2 yield only to CAP_SYS_ADMIN. */
	return error_advise(err, "%s%s, or run: sudo sysctl kernel.perf_event_paranoid=%d",
			    geteuid() ? "use sudo, or grant " : "give this container or service ",
			    current > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", level);
}

struct error *open_error_of_kernel_event(const struct system *system, const char *name)
{
	CLEANUP(freep) char *what =
		must_format("%s fires only in the kernel, and sampling the kernel", name);
	return needs_level(system, what, 1);
}

static struct error *explain_foreign_task(const struct system *system, uint32_t tid)
{
	struct proc_status task;
	struct stat entry;
	CLEANUP(freep) char *path = must_format("%s/%u/stat", system->proc, tid);
	if (!proc_read_status(system->proc, tid, 0, &task) || stat(path, &entry) < 0)
		return NULL;
	if (task.real_uid != getuid())
		return error_advise(error_new("process %u belongs to another user (uid %u)",
					      task.pid, task.real_uid),
				    "record as that user, use sudo, or grant CAP_PERFMON");
	/* The kernel gives root the files of a process that its user may not inspect. */
	if (entry.st_uid != getuid() || task.capabilities)
		return error_advise(error_new("process %u is protected from its own user: it is "
					      "set-uid, has capabilities, or is not dumpable",
					      task.pid),
				    "use sudo, or grant CAP_PERFMON");
	if (entry.st_gid != getgid())
		return error_advise(
			error_new("process %u runs under another group (gid %u)", task.pid,
				  entry.st_gid),
			"record under that group (newgrp), use sudo, or grant CAP_PERFMON");
	return NULL;
}

static struct error *explain_denial(const struct system *system, const struct attempt *attempt)
{
	const long level = system_perf_setting(system, "paranoid", 0);
	const bool is_wide = attempt->target.id < 0 || attempt->target.is_cgroup;
	if (level > 2 && !system_has_capability(system, CAP_SYS_ADMIN) && !attempt->spec &&
	    attempt->target.id <= 0)
		return needs_level(system, "profiling", is_wide ? 0 : 2);
	if (!is_privileged(system)) {
		if (is_wide && level > 0)
			return needs_level(system, "recording all processes", 0);
		if (!attempt->attr->exclude_kernel && level > 1)
			return needs_level(system, "sampling the kernel", 1);
		if (attempt->attr->type == PERF_TYPE_TRACEPOINT && level > -1)
			return needs_level(system, "reading a tracepoint's fields", -1);
		if (attempt->target.id > 0 && !attempt->target.is_cgroup)
			TRY(explain_foreign_task(system, (uint32_t)attempt->target.id));
	}
	return error_advise(
		error_from_errno(attempt->errnum,
				 "cannot open %s, though kernel.perf_event_paranoid "
				 "allows it",
				 attempt->spec ? attempt->spec->name : "a perf event"),
		"a security module (SELinux, AppArmor, lockdown) or the event's driver forbids it: "
		"see dmesg and the audit log");
}

/* True if the event opens once `change` has been made to it. */
static bool opens_with(const struct perf_kernel *kernel, const struct attempt *attempt,
		       void (*change)(struct perf_event_attr *attr))
{
	struct perf_event_attr attr = *attempt->attr;
	if (change)
		change(&attr);
	CLEANUP(closep) const int fd =
		perf_kernel_open(kernel, &attr, attempt->target, attempt->cpu, -1);
	return fd >= 0;
}

static void drop_branches(struct perf_event_attr *attr)
{
	attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = 0;
}

static void drop_precision(struct perf_event_attr *attr)
{
	attr->precise_ip = 0;
}

static void drop_sampling(struct perf_event_attr *attr)
{
	*attr = (struct perf_event_attr){ .type = attr->type,
					  .config = attr->config,
					  .config1 = attr->config1,
					  .config2 = attr->config2,
					  .disabled = 1,
					  .exclude_kernel = attr->exclude_kernel };
}

static struct error *explain_breakpoint(const struct attempt *attempt)
{
	if (attempt->errnum == ENOSPC)
		return error_advise(
			error_new("no debug register is free for %s", attempt->spec->name),
			"use fewer breakpoints (x86 has four), and detach any debugger");
	if (attempt->attr->exclude_kernel && (int64_t)attempt->attr->bp_addr < 0)
		return error_advise(
			error_new("%s watches an address of the kernel", attempt->spec->name),
			"use sudo or grant CAP_SYS_ADMIN, and leave out :u");
	return error_advise(
		error_from_errno(attempt->errnum, "the CPU cannot watch %s", attempt->spec->name),
		"the address must be a multiple of the length (1, 2, 4 or 8); x86 "
		"cannot watch reads alone, so use :rw");
}

static struct error *explain_event(const struct perf_kernel *kernel, const struct attempt *attempt)
{
	const char *name = attempt->spec->name;
	if (attempt->attr->type == PERF_TYPE_BREAKPOINT && !attempt->attr->branch_sample_type)
		return explain_breakpoint(attempt);
	if (attempt->errnum == EBUSY)
		return error_advise(
			error_new("the PMU is busy: another program has sole use of it, so %s "
				  "cannot be counted",
				  name),
			"stop the other profiler or tracer, or use -e cpu-clock");
	if (attempt->in_group && opens_with(kernel, attempt, NULL))
		return error_advise(error_new("%s cannot be counted together with its group", name),
				    "make the group smaller, or leave out the braces");
	if (attempt->attr->branch_sample_type && opens_with(kernel, attempt, drop_branches))
		return error_advise(error_new("this machine records no branch stacks for %s", name),
				    "-b needs a hardware event on a CPU with LBR, BRS or BRBE");
	if (attempt->attr->precise_ip && opens_with(kernel, attempt, drop_precision))
		return error_advise(error_new("this CPU cannot sample %s so precisely", name),
				    "write :P for the most precision that it has");
	if (opens_with(kernel, attempt, drop_sampling))
		return error_advise(error_new("%s can be counted here, but not sampled", name),
				    "use -e cpu-clock; --list-events shows what opens here");
	return error_advise(
		error_from_errno(attempt->errnum, "this machine does not support %s", name),
		"--list-events shows what opens here");
}

struct error *open_error_explain(const struct perf_kernel *kernel, const struct attempt *attempt)
{
	const struct system *system = kernel->system;
	const int errnum = attempt->errnum;
	if (system_perf_setting(system, "paranoid", NO_SETTING) == NO_SETTING && errnum == ENOSYS)
		return error_advise(error_new("this kernel has no perf events"),
				    "use one that was built with CONFIG_PERF_EVENTS");
	if (is_filtered(kernel))
		return error_advise(
			error_new("a seccomp filter blocks perf_event_open, as containers' do"),
			"record from outside, or allow the call: for Docker, --cap-add PERFMON or "
			"--security-opt seccomp=unconfined; for systemd, SystemCallFilter=@debug");
	/* No privilege would help here. */
	if (attempt->spec && attempt->spec->needs_pmu && !event_has_core_pmu(system->sys))
		return error_advise(
			error_new("%s needs hardware counters, and this machine has no PMU%s",
				  attempt->spec->name,
				  system_cpu_has_flag(system, "hypervisor") ?
					  " (it is a virtual machine that was given none)" :
					  ""),
			"use -e cpu-clock; --list-events shows what opens here");
	if (errnum == EACCES || errnum == EPERM)
		return explain_denial(system, attempt);
	if (errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM)
		return error_from_errno(errnum, "cannot open a counter");
	if (attempt->target.is_cgroup && (errnum == ENOENT || errnum == EBADF))
		return error_advise(
			error_new("perf events do not follow cgroup v2 on this machine"),
			"unmount the v1 perf_event controller, or use -p");
	if (attempt->spec)
		return explain_event(kernel, attempt);
	return error_advise(error_from_errno(errnum, "the kernel refuses even a dummy event"),
			    "kprof-record needs Linux 4.4 or later");
}

struct error *open_error_of_descriptors(size_t needed)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	return error_advise(
		error_new("this recording needs %zu descriptors, and the hard limit is %llu",
			  needed, (unsigned long long)limit.rlim_max),
		"raise it (sudo prlimit --nofile=%zu --pid $$), or record fewer threads or events",
		needed);
}
