#include "record/perf/events/syntax.h"

#include <ctype.h>
#include <strings.h>

#include "record/perf/events/lookup.h"

#define MOST_PRECISE 3

/* What the terms that every event takes have asked for. */
struct common_terms {
	const char *label; /* Or NULL. */
	uint64_t rate;	   /* Or 0. */
	bool is_frequency;
};

struct modifiers {
	bool user, kernel, hypervisor, guest, host, no_idle, most_precise;
	unsigned precision;
};

static struct error *parse_modifiers(const char *text, struct modifiers *out)
{
	for (const char *letter = text; *letter; letter++) {
		if (!strchr(MODIFIER_LETTERS "GHI: \t", *letter))
			return error_advise(
				error_new("kprof has no modifier '%c'", *letter),
				"it has u (user), k (kernel), h (hypervisor), G (guest), H (host), "
				"I (not idle), p (more precise) and P (most precise)");
		out->user |= *letter == 'u' || *letter == 'U';
		out->kernel |= *letter == 'k' || *letter == 'K';
		out->hypervisor |= *letter == 'h';
		out->guest |= *letter == 'G';
		out->host |= *letter == 'H';
		out->no_idle |= *letter == 'I';
		out->most_precise |= *letter == 'P';
		out->precision += *letter == 'p';
	}
	if (out->precision > MOST_PRECISE)
		return error_new("ppp is the highest precision");
	return NULL;
}

static void apply_settings(struct event_spec *spec, const struct modifiers *modifiers,
			   const struct common_terms *common)
{
	const bool limits = modifiers->user || modifiers->kernel || modifiers->hypervisor;
	spec->most_precise = modifiers->most_precise;
	spec->has_rate = common->rate != 0;
	spec->has_guest_mode = modifiers->guest || modifiers->host;
	VECTOR_FOR_EACH (variant, &spec->variants) {
		struct perf_event_attr *attr = &variant->attr;
		if (limits) {
			attr->exclude_user = !modifiers->user;
			attr->exclude_kernel = !modifiers->kernel;
			attr->exclude_hv = !modifiers->hypervisor;
		}
		attr->exclude_host = modifiers->guest && !modifiers->host;
		attr->exclude_guest = modifiers->host && !modifiers->guest;
		attr->exclude_idle = modifiers->no_idle;
		spec->has_privilege = limits || attr->exclude_user || attr->exclude_kernel;
		attr->precise_ip = (spec->most_precise ? MOST_PRECISE : modifiers->precision) & 3;
		attr->freq = common->is_frequency;
		attr->sample_period = common->rate;
	}
}

static struct error *parse_rate(const struct term *term, struct common_terms *common)
{
	if (common->rate)
		return error_new("it has more than one freq or period");
	if (term->value)
		TRY(term_number(term, INT64_MAX, &common->rate));
	if (!common->rate)
		return error_new("%s needs a value above 0", term->name);
	common->is_frequency = strcasecmp(term->name, "freq") == 0;
	return NULL;
}

/* Moves the common terms out of `terms`. */
static struct error *take_common_terms(struct terms *terms, struct common_terms *common)
{
	size_t kept = 0;
	VECTOR_FOR_EACH (term, &terms->list) {
		if (strcasecmp(term->name, "freq") == 0 || strcasecmp(term->name, "period") == 0)
			TRY(parse_rate(term, common));
		else if (strcasecmp(term->name, "name") == 0 && term->value && *term->value)
			common->label = term->value;
		else
			terms->list.items[kept++] = *term;
	}
	terms->list.count = kept;
	return NULL;
}

/* The length of an event's text before its terms, or before whatever ends it. */
static size_t name_length(const char *text)
{
	size_t length = strcspn(text, "/,{}");
	const bool has_breakpoint_length = strncasecmp(text, "mem:", 4) == 0 &&
					   text[length] == '/' &&
					   isdigit((unsigned char)text[length + 1]);
	if (has_breakpoint_length)
		length += 1 + strcspn(text + length + 1, "/,{}");
	return length;
}

/* `text` is NAME[/TERMS/][MODIFIERS]; modifiers may also stand before the terms. */
static struct error *parse_event(struct event_specs *specs, const char *sys, const char *text,
				 struct modifiers modifiers)
{
	CLEANUP(freep) char *copy = must_strdup(text);
	char *after = copy + name_length(copy);
	CLEANUP(terms_deinit) struct terms terms = { 0 };
	const bool has_slashes = *after == '/';
	if (has_slashes) {
		*after++ = '\0';
		terms_split(&terms, strsep(&after, "/"));
		if (!after)
			return error_new("the closing slash is missing");
	}
	struct common_terms common = { 0 };
	TRY(take_common_terms(&terms, &common));
	TRY(parse_modifiers(after, &modifiers));
	const size_t first = specs->list.count;
	struct event_request request = { copy, &terms, has_slashes, "" };
	TRY(event_lookup(specs, sys, &request));
	TRY(parse_modifiers(request.modifiers, &modifiers));
	for (size_t i = first; i < specs->list.count; i++) {
		struct event_spec *spec = &specs->list.items[i];
		spec->leader = i;
		if (!spec->name)
			spec->name = must_strdup(common.label ? common.label : text);
		apply_settings(spec, &modifiers, &common);
	}
	return NULL;
}

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Reads one event, up to the comma or brace that ends it. */
static struct error *take_event(struct event_specs *specs, const char *sys, const char **rest,
				struct modifiers modifiers)
{
	const char *start = skip_space(*rest);
	const char *end = start + name_length(start);
	if (*end == '/')
		end = strchrnul(end + 1, '/');
	*rest = end + strcspn(end, ",{}");
	CLEANUP(freep) char *text = must_strndup(start, (size_t)(*rest - start));
	if (!*parse_trim(text))
		return error_new("an event's name is missing");
	return error_prefix(parse_event(specs, sys, text, modifiers), "event '%s'", text);
}

/* Reads "{EVENT,...}[:MODIFIERS]". */
static struct error *take_group(struct event_specs *specs, const char *sys, const char **rest)
{
	const char *close = strchr(*rest, '}');
	if (!close)
		return error_new("the group '%s' lacks its closing brace", *rest);
	CLEANUP(freep) char *members = must_strndup(*rest + 1, (size_t)(close - *rest - 1));
	if (strchr(members, '{'))
		return error_new("a group cannot hold another group");
	CLEANUP(freep) char *letters = must_strndup(close + 1, strcspn(close + 1, ","));
	*rest = close + 1 + strlen(letters);
	struct modifiers modifiers = { 0 };
	TRY(error_prefix(parse_modifiers(parse_trim(letters), &modifiers), "group {%s}", members));
	const size_t leader = specs->list.count;
	const char *member = members;
	do {
		TRY(take_event(specs, sys, &member, modifiers));
	} while (*member++);
	for (size_t i = leader; i < specs->list.count; i++)
		specs->list.items[i].leader = leader;
	return NULL;
}

struct error *event_specs_parse(struct event_specs *specs, const char *sys, const char *text)
{
	const char *rest = skip_space(text);
	do {
		if (*rest == '{')
			TRY(take_group(specs, sys, &rest));
		else
			TRY(take_event(specs, sys, &rest, (struct modifiers){ 0 }));
		if (*rest && *rest != ',')
			return error_new("the events '%s' have a stray '%c'", text, *rest);
		rest = skip_space(rest + (*rest == ','));
	} while (*rest);
	return NULL;
}

void event_specs_deinit(struct event_specs *specs)
{
	VECTOR_FOR_EACH (spec, &specs->list) {
		VECTOR_FOR_EACH (variant, &spec->variants)
			number_list_deinit(&variant->cpus);
		VECTOR_FREE(&spec->variants);
		free(spec->name);
		free(spec->tracepoint);
	}
	VECTOR_FREE(&specs->list);
}
