#include "record/perf/events/libpfm.h"

#ifdef HAVE_LIBPFM

/* Or libpfm4 would define the kernel's interface a second time. */
#define _LINUX_PERF_EVENT_H /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <perfmon/pfmlib_perf_event.h>

#include "libutil/os/library.h"

#define FUNCTIONS(EACH, table)                 \
	EACH(table, pfm_initialize)            \
	EACH(table, pfm_strerror)              \
	EACH(table, pfm_get_os_event_encoding) \
	EACH(table, pfm_get_pmu_info)          \
	EACH(table, pfm_get_event_next)        \
	EACH(table, pfm_get_event_info)        \
	EACH(table, pfm_get_event_attr_info)

struct libpfm {
	FUNCTIONS(LIBRARY_MEMBER, )
};

/* The library initialises itself only once. */
static bool load(struct libpfm *pfm)
{
	return succeeded(LIBRARY_LOAD("libpfm.so.4", FUNCTIONS, pfm)) &&
	       pfm->pfm_initialize() == PFM_SUCCESS;
}

struct error *libpfm_find(const char *name, struct perf_event_attr *attr, bool *found)
{
	struct libpfm pfm;
	*found = false;
	if (!load(&pfm))
		return NULL;
	struct perf_event_attr encoded = { .size = sizeof(encoded) };
	pfm_perf_encode_arg_t request = { .attr = &encoded, .size = sizeof(request) };
	const int outcome = pfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
							  PFM_OS_PERF_EVENT, &request);
	if (outcome == PFM_ERR_NOTFOUND || outcome == PFM_ERR_INVAL ||
	    encoded.type == PERF_TYPE_TRACEPOINT)
		return NULL;
	if (outcome != PFM_SUCCESS)
		return error_advise(error_new("libpfm4 says: %s", pfm.pfm_strerror(outcome)),
				    "--list-events shows each event with its unit masks");
	*found = true;
	attr->type = encoded.type;
	attr->config = encoded.config;
	attr->config1 = encoded.config1;
	attr->config2 = encoded.config2;
	attr->exclude_user = encoded.exclude_user;
	attr->exclude_kernel = encoded.exclude_kernel;
	return NULL;
}

static void add_event(const struct libpfm *pfm, const char *pmu, int index,
		      struct event_names *names)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	if (pfm->pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	event_names_add(names, must_format("%s::%s", pmu, event.name), "libpfm4", NULL);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		if (pfm->pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			event_names_add(names, must_format("%s::%s:%s", pmu, event.name, mask.name),
					"libpfm4", NULL);
	}
}

void libpfm_names(struct event_names *names)
{
	struct libpfm pfm;
	if (!load(&pfm))
		return;
	/* A newer library knows more PMUs than the header's PFM_PMU_MAX. */
	for (int number = 0; number < 4 * PFM_PMU_MAX; number++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		if (pfm.pfm_get_pmu_info((pfm_pmu_t)number, &pmu) != PFM_SUCCESS ||
		    !pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int index = pmu.first_event; index != -1;
		     index = pfm.pfm_get_event_next(index))
			add_event(&pfm, pmu.name, index, names);
	}
}

const char *libpfm_absence(void)
{
	struct libpfm pfm;
	return load(&pfm) ? NULL : "libpfm4, which knows the CPU maker's names, is not installed";
}

#else

struct error *libpfm_find(const char *name, struct perf_event_attr *attr, bool *found)
{
	(void)name;
	(void)attr;
	*found = false;
	return NULL;
}

void libpfm_names(struct event_names *names)
{
	(void)names;
}

const char *libpfm_absence(void)
{
	return "this build is without libpfm4, which knows the CPU maker's names";
}

#endif
