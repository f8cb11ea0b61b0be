/*
 * pmu: the counting units that the kernel lists in sysfs, with their terms and aliases.
 */
#ifndef RECORD_PERF_EVENTS_PMU_H
#define RECORD_PERF_EVENTS_PMU_H

#include "record/perf/events/names.h"
#include "record/perf/events/spec.h"
#include "record/perf/events/terms.h"

struct pmu {
	char *path;
	const char *name; /* Points into `path`. */
	uint32_t type;
	bool is_core;
	struct number_list cpus; /* Empty for all. */
};

/* All zeros is an empty list. */
struct pmus {
	VECTOR(struct pmu) list; /* Sorted by name. */
	size_t core_count;	 /* More than one on a hybrid CPU. */
};

void pmus_load(struct pmus *pmus, const char *sys);
void pmus_deinit(struct pmus *pmus);

/* Adds each alias as "pmu/alias/", or as "alias" if `bare`. */
void pmus_alias_names(const struct pmus *pmus, bool bare, struct event_names *names);

/* True if "NAME/terms/" means this PMU; "cpu" means every core PMU. */
bool pmu_answers_to(const struct pmu *pmu, const char *name);
bool pmu_has_alias(const struct pmu *pmu, const char *name);

/* Sets the type and configs from formats, aliases, rNNN and generic names. */
MUST_CHECK struct error *pmu_encode(const struct pmus *pmus, const struct pmu *pmu,
				    const struct terms *terms, struct perf_event_attr *attr);

/* Makes a hardware, cache or raw attr address one core PMU of a hybrid CPU. */
void pmu_aim(const struct pmu *pmu, struct perf_event_attr *attr);

/* True if the kernel offers a PMU for the CPU's own events. */
bool event_has_core_pmu(const char *sys);

#endif
