#include "record/perf/events/lookup.h"

#include <strings.h>

#include "libutil/perf/event_table.h"
#include "record/perf/events/generic.h"
#include "record/perf/events/libpfm.h"
#include "record/perf/events/pmu.h"
#include "record/perf/events/tracefs.h"

struct lookup {
	struct event_specs *specs;
	const char *sys;
	struct event_request *request;
	struct pmus pmus; /* Loaded only when it is needed. */
};

static struct event_spec *add_spec(struct lookup *lookup)
{
	struct event_specs *specs = lookup->specs;
	VECTOR_PUSH(&specs->list, (struct event_spec){ 0 });
	return &specs->list.items[specs->list.count - 1];
}

/* `pmu` is NULL for an event that counts on every CPU. */
static void add_variant(struct event_spec *spec, const struct perf_event_attr *attr,
			const struct pmu *pmu)
{
	struct event_variant variant = { .attr = *attr };
	if (pmu) {
		VECTOR_FOR_EACH (range, &pmu->cpus.ranges)
			VECTOR_PUSH(&variant.cpus.ranges, *range);
	}
	VECTOR_PUSH(&spec->variants, variant);
	spec->needs_pmu = pmu ? pmu->is_core : generic_needs_pmu(attr);
	spec->only_in_kernel = generic_only_in_kernel(attr);
	spec->counts_each =
		attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
}

static struct error *refuse_terms(const struct lookup *lookup)
{
	const struct terms *terms = lookup->request->terms;
	if (!terms->list.count)
		return NULL;
	return error_advise(error_new("it takes no term '%s'", terms->list.items[0].name),
			    "its terms are freq=HZ, period=COUNT and name=TEXT");
}

static struct error *add_generic(struct lookup *lookup, const struct perf_event_attr *attr)
{
	TRY(refuse_terms(lookup));
	struct event_spec *spec = add_spec(lookup);
	if (!generic_needs_pmu(attr) || lookup->pmus.core_count < 2) {
		add_variant(spec, attr, NULL);
		return NULL;
	}
	VECTOR_FOR_EACH (pmu, &lookup->pmus.list) {
		if (pmu->is_core) {
			struct perf_event_attr aimed = *attr;
			pmu_aim(pmu, &aimed);
			add_variant(spec, &aimed, pmu);
		}
	}
	return NULL;
}

/* Cuts `*rest` at its first colon and returns what stood before it. */
static char *next_part(char **rest)
{
	char *part = *rest;
	*rest += strcspn(part, ":");
	if (**rest)
		*(*rest)++ = '\0';
	return parse_trim(part);
}

static struct error *add_breakpoint(struct lookup *lookup, char *rest)
{
	char *place = next_part(&rest);
	const size_t letters = strspn(rest, "rwxRWX");
	CLEANUP(freep) char *access = must_strndup(rest, letters);
	lookup->request->modifiers = rest + letters;
	struct perf_event_attr attr = { 0 };
	TRY(generic_breakpoint(place, access, &attr));
	return add_generic(lookup, &attr);
}

/* One event with a variant for each PMU that `fits`; only core PMUs can share an event. */
static struct error *add_on_pmus(struct lookup *lookup, const char *name,
				 bool (*fits)(const struct pmu *pmu, const char *name))
{
	struct event_spec *spec = add_spec(lookup);
	const struct pmu *previous = NULL;
	VECTOR_FOR_EACH (pmu, &lookup->pmus.list) {
		if (!fits(pmu, name))
			continue;
		if (previous && !(previous->is_core && pmu->is_core))
			return error_advise(error_new("more than one PMU has it"),
					    "write %s/%s/ or %s/%s/", previous->name, name,
					    pmu->name, name);
		struct perf_event_attr attr = { 0 };
		TRY(pmu_encode(&lookup->pmus, pmu, lookup->request->terms, &attr));
		if (attr.type == PERF_TYPE_TRACEPOINT)
			return error_new("a tracepoint must be named as SUBSYSTEM:EVENT");
		add_variant(spec, &attr, pmu);
		previous = pmu;
	}
	return NULL;
}

static bool any_pmu(const struct lookup *lookup, const char *name,
		    bool (*fits)(const struct pmu *pmu, const char *name))
{
	VECTOR_FOR_EACH (pmu, &lookup->pmus.list) {
		if (fits(pmu, name))
			return true;
	}
	return false;
}

static struct error *add_tracepoints(struct lookup *lookup, const struct event_names *matches,
				     bool from_pattern)
{
	VECTOR_FOR_EACH (match, &matches->list) {
		uint64_t id = 0;
		bool only_in_kernel = false;
		TRY(tracefs_describe(lookup->sys, match->text, &id, &only_in_kernel));
		TRY(add_generic(lookup, &(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
								   .config = id }));
		struct event_spec *spec = &lookup->specs->list.items[lookup->specs->list.count - 1];
		spec->only_in_kernel = only_in_kernel;
		spec->tracepoint = must_strdup(match->text);
		spec->name = from_pattern ? must_strdup(match->text) : NULL;
	}
	return NULL;
}

static struct error *add_from_libpfm(struct lookup *lookup, const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_RAW && attr->type < PERF_TYPE_MAX)
		return add_generic(lookup, attr);
	/* A maker's code means one thing on one PMU only. */
	TRY(refuse_terms(lookup));
	const struct pmu *owner = NULL;
	VECTOR_FOR_EACH (pmu, &lookup->pmus.list) {
		if (pmu->type == attr->type)
			owner = pmu;
	}
	add_variant(add_spec(lookup), attr, owner);
	return NULL;
}

static struct error *unknown_event(const struct lookup *lookup, const char *name)
{
	if (strcmp(name, OFF_CPU_NAME) == 0)
		return error_new("it is recorded with --off-cpu, not with -e");
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	generic_names(&names);
	pmus_alias_names(&lookup->pmus, true, &names);
	error_destroy(tracefs_match(lookup->sys, "*", "*", &names));
	libpfm_names(&names);
	struct error *err = error_new("no event has this name");
	const char *nearest = event_names_nearest(&names, name);
	if (nearest)
		return error_advise(err, "did you mean '%s'? --list-events shows all", nearest);
	const char *absence = libpfm_absence();
	return error_advise(err, "--list-events shows the events of this machine%s%s",
			    absence ? "; " : "", absence ? absence : "");
}

static struct error *unknown_pmu(const struct lookup *lookup, const char *name)
{
	if (strcasecmp(name, "cpu") == 0)
		return error_advise(
			error_new("this machine offers no PMU for the CPU's own events"),
			"use cpu-clock; a virtual machine needs its PMU passed through");
	CLEANUP(buffer_deinit) struct buffer known = { 0 };
	VECTOR_FOR_EACH (pmu, &lookup->pmus.list)
		buffer_printf(&known, " %s", pmu->name);
	return error_advise(error_new("no PMU is named '%s'", name), "this machine has:%s",
			    known.size ? buffer_text(&known) : " none");
}

/* Cuts a last part made of modifier letters off `name`, and returns it. */
static const char *cut_modifiers(char *name)
{
	char *colon = strrchr(name, ':');
	if (!colon || colon[1 + strspn(colon + 1, MODIFIER_LETTERS)])
		return "";
	*colon = '\0';
	return colon + 1;
}

/* Tracepoints and libpfm4's names both have colons in them. */
static struct error *add_colon_name(struct lookup *lookup, const char *head, char *rest)
{
	struct event_request *request = lookup->request;
	CLEANUP(freep) char *whole = must_format("%s%s%s", head, *rest ? ":" : "", rest);
	const size_t modifier_count = strlen(cut_modifiers(whole));
	CLEANUP(freep) char *event = must_strndup(rest, strcspn(rest, ":"));
	CLEANUP(event_names_deinit) struct event_names matches = { 0 };
	CLEANUP(error_destroyp) struct error *shut = NULL;
	if (*event)
		shut = tracefs_match(lookup->sys, head, event, &matches);
	if (matches.list.count) {
		request->modifiers = rest + strlen(event);
		return add_tracepoints(lookup, &matches, strpbrk(whole, "*?["));
	}
	request->modifiers = rest + strlen(rest) - modifier_count;
	struct perf_event_attr attr = { 0 };
	bool found = false;
	TRY(libpfm_find(whole, &attr, &found));
	if (found)
		return add_from_libpfm(lookup, &attr);
	if (shut && strchr(whole, ':'))
		return TAKE(shut);
	if (request->terms->list.count && !strchr(whole, ':'))
		return unknown_pmu(lookup, head);
	return unknown_event(lookup, whole);
}

static struct error *add_named(struct lookup *lookup)
{
	struct event_request *request = lookup->request;
	char *rest = request->name;
	const char *head = next_part(&rest);
	request->modifiers = rest;
	if (strcasecmp(head, "mem") == 0)
		return add_breakpoint(lookup, rest);
	struct perf_event_attr attr = { 0 };
	const bool is_generic = generic_find(head, &attr);
	if (!is_generic || generic_needs_pmu(&attr))
		pmus_load(&lookup->pmus, lookup->sys);
	if (is_generic)
		return add_generic(lookup, &attr);
	/* A PMU and tracepoints can share a name: msr/tsc/u, msr:read_msr/freq=9/. */
	if (request->has_slashes && !strchr(rest, '_') && any_pmu(lookup, head, pmu_answers_to))
		return add_on_pmus(lookup, head, pmu_answers_to);
	if (!any_pmu(lookup, head, pmu_has_alias))
		return add_colon_name(lookup, head, rest);
	VECTOR_PUSH(&request->terms->list, (struct term){ head, NULL });
	return add_on_pmus(lookup, head, pmu_has_alias);
}

struct error *event_lookup(struct event_specs *specs, const char *sys,
			   struct event_request *request)
{
	struct lookup lookup = { .specs = specs, .sys = sys, .request = request };
	struct error *err = add_named(&lookup);
	pmus_deinit(&lookup.pmus);
	return err;
}
