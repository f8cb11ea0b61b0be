#include "record/perf/events/pmu.h"

#include <dirent.h>
#include <strings.h>

#include "libutil/os/io.h"
#include "record/perf/events/generic.h"

/* A dot marks an alias's .scale and .unit files, as well as the folder's own entries. */
static int has_no_dot(const struct dirent *entry)
{
	return !strchr(entry->d_name, '.');
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void list_folder(const char *top, const char *folder, int (*keep)(const struct dirent *),
			struct event_names *names)
{
	CLEANUP(freep) char *path = must_format("%s/%s", top, folder);
	CLEANUP(freep) struct dirent **entries = NULL;
	const int count = scandir(path, &entries, keep, alphasort);
	for (int i = 0; i < count; i++) {
		event_names_add(names, must_strdup(entries[i]->d_name), folder, NULL);
		free(entries[i]);
	}
}

static void add_pmu(struct pmus *pmus, const char *top, const char *name)
{
	CLEANUP(freep) char *path = must_format("%s/devices/%s", top, name);
	CLEANUP(freep) char *type_text = io_read_value("%s/type", path);
	uint64_t type;
	if (!type_text || !succeeded(parse_number(type_text, UINT32_MAX, &type)))
		return;
	/* Core PMUs other than "cpu" and s390's list their CPUs; the rest may have a cpumask. */
	CLEANUP(freep) char *cpus = io_read_value("%s/cpus", path);
	struct pmu pmu = {
		.name = strrchr(path, '/') + 1,
		.type = (uint32_t)type,
		.is_core = cpus || strcmp(name, "cpu") == 0 || strcmp(name, "cpum_cf") == 0,
	};
	if (!cpus)
		cpus = io_read_value("%s/cpumask", path);
	/* With all of its CPUs offline, a PMU's list is empty and it can count nowhere. */
	if (cpus && !succeeded(number_list_parse(&pmu.cpus, cpus, UINT32_MAX))) {
		number_list_deinit(&pmu.cpus);
		return;
	}
	pmu.path = TAKE(path);
	pmus->core_count += pmu.is_core;
	VECTOR_PUSH(&pmus->list, pmu);
}

void pmus_load(struct pmus *pmus, const char *sys)
{
	CLEANUP(freep) char *top = must_format("%s/bus/event_source", sys);
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	list_folder(top, "devices", is_visible, &names);
	VECTOR_FOR_EACH (name, &names.list)
		add_pmu(pmus, top, name->text);
}

void pmus_deinit(struct pmus *pmus)
{
	VECTOR_FOR_EACH (pmu, &pmus->list) {
		free(pmu->path);
		number_list_deinit(&pmu->cpus);
	}
	VECTOR_FREE(&pmus->list);
}

bool event_has_core_pmu(const char *sys)
{
	CLEANUP(pmus_deinit) struct pmus pmus = { 0 };
	pmus_load(&pmus, sys);
	return pmus.core_count > 0;
}

void pmus_alias_names(const struct pmus *pmus, bool bare, struct event_names *names)
{
	VECTOR_FOR_EACH (pmu, &pmus->list) {
		CLEANUP(event_names_deinit) struct event_names aliases = { 0 };
		list_folder(pmu->path, "events", has_no_dot, &aliases);
		VECTOR_FOR_EACH (alias, &aliases.list) {
			char *text = bare ? TAKE(alias->text) :
					    must_format("%s/%s/", pmu->name, alias->text);
			event_names_add(names, text, "PMU alias", NULL);
		}
	}
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
	return strcasecmp(pmu->name, name) == 0 || (pmu->is_core && strcasecmp(name, "cpu") == 0);
}

/* The contents of FOLDER/NAME in any letter case, for the caller to free; or NULL. */
static char *read_entry(const struct pmu *pmu, const char *folder, const char *name)
{
	CLEANUP(event_names_deinit) struct event_names entries = { 0 };
	list_folder(pmu->path, folder, has_no_dot, &entries);
	VECTOR_FOR_EACH (entry, &entries.list) {
		if (strcasecmp(entry->text, name) == 0)
			return io_read_value("%s/%s/%s", pmu->path, folder, entry->text);
	}
	return NULL;
}

bool pmu_has_alias(const struct pmu *pmu, const char *name)
{
	CLEANUP(freep) char *alias = read_entry(pmu, "events", name);
	return alias;
}

void pmu_aim(const struct pmu *pmu, struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = pmu->type;
	else
		attr->config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
}

static uint64_t *config_field(struct perf_event_attr *attr, const char *name)
{
	if (strcasecmp(name, "config") == 0)
		return &attr->config;
	if (strcasecmp(name, "config1") == 0)
		return &attr->config1;
	return strcasecmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads the term's value, low bits first, over the bits of a format like "config:0-7,32-35". */
static struct error *apply_format(char *format, const struct term *term,
				  struct perf_event_attr *attr)
{
	const char *field_name = strsep(&format, ":");
	uint64_t *field = config_field(attr, field_name);
	if (!field)
		return error_new("the term %s sets %s, which kprof cannot record", term->name,
				 field_name);
	CLEANUP(number_list_deinit) struct number_list bits = { 0 };
	TRY(error_prefix(number_list_parse(&bits, format ? format : "0-63", 63),
			 "the kernel's format for %s", term->name));
	uint64_t value;
	TRY(term_number(term, UINT64_MAX, &value));
	unsigned width = 0;
	for (uint32_t bit = 0; bit < 64; bit++) {
		if (number_list_has(&bits, bit)) {
			*field = (*field & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
			value >>= 1;
			width++;
		}
	}
	if (value)
		return error_new("%s does not fit the %u-bit term %s", term->value, width,
				 term->name);
	return NULL;
}

static struct error *unknown_term(const struct pmu *pmu, const char *name)
{
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	list_folder(pmu->path, "format", has_no_dot, &names);
	CLEANUP(buffer_deinit) struct buffer known = { 0 };
	VECTOR_FOR_EACH (format, &names.list)
		buffer_printf(&known, "%s, ", format->text);
	list_folder(pmu->path, "events", has_no_dot, &names);
	struct error *err = error_new("the PMU %s has no term or alias '%s'", pmu->name, name);
	const char *nearest = event_names_nearest(&names, name);
	if (nearest)
		return error_advise(err, "did you mean '%s'?", nearest);
	return error_advise(err, "its terms are %sconfig, config1, config2, freq, period and name",
			    buffer_text(&known));
}

static struct error *apply_field(const struct pmu *pmu, const struct term *term,
				 struct perf_event_attr *attr)
{
	CLEANUP(freep) char *format = config_field(attr, term->name) ?
					      must_strdup(term->name) :
					      read_entry(pmu, "format", term->name);
	return format ? apply_format(format, term, attr) : unknown_term(pmu, term->name);
}

static bool has_term(const struct terms *terms, const char *name)
{
	VECTOR_FOR_EACH (term, &terms->list) {
		if (strcasecmp(term->name, name) == 0)
			return true;
	}
	return false;
}

/* What the user gave outranks the alias, wherever it stands. */
static struct error *apply_alias(const struct pmu *pmu, char *alias, const struct terms *given,
				 struct perf_event_attr *attr)
{
	CLEANUP(terms_deinit) struct terms terms = { 0 };
	terms_split(&terms, alias);
	VECTOR_FOR_EACH (term, &terms.list) {
		if (has_term(given, term->name) || strcmp(term->name, "period") == 0)
			continue;
		if (term->value && strcmp(term->value, "?") == 0)
			return error_advise(error_new("the alias needs a value for %s", term->name),
					    "add %s=NUMBER between the slashes", term->name);
		TRY(apply_field(pmu, term, attr));
	}
	return NULL;
}

static bool apply_generic(const struct pmus *pmus, const struct pmu *pmu, const char *name,
			  struct perf_event_attr *attr)
{
	struct perf_event_attr generic = { 0 };
	if (!generic_find(name, &generic) || !generic_needs_pmu(&generic))
		return false;
	if (generic.type != PERF_TYPE_RAW && !pmu->is_core)
		return false;
	if (generic.type == PERF_TYPE_RAW || pmus->core_count > 1)
		pmu_aim(pmu, &generic);
	attr->type = generic.type;
	attr->config |= generic.config;
	return true;
}

struct error *pmu_encode(const struct pmus *pmus, const struct pmu *pmu, const struct terms *terms,
			 struct perf_event_attr *attr)
{
	attr->type = pmu->type;
	const char *chosen = NULL;
	VECTOR_FOR_EACH (term, &terms->list) {
		CLEANUP(freep) char *alias =
			term->value ? NULL : read_entry(pmu, "events", term->name);
		if (alias) {
			TRY(apply_alias(pmu, alias, terms, attr));
		} else if (term->value || !apply_generic(pmus, pmu, term->name, attr)) {
			TRY(apply_field(pmu, term, attr));
			continue;
		}
		if (chosen)
			return error_advise(
				error_new("%s and %s are two events", chosen, term->name),
				"write %s/%s/,%s/%s/", pmu->name, chosen, pmu->name, term->name);
		chosen = term->name;
	}
	return NULL;
}
