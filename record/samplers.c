#include "record/samplers.h"

#include <strings.h>

#include "libutil/os/log.h"
#include "record/perf/perf_sampler.h"
#include "record/timer/timer_sampler.h"

struct sampler_type {
	const char *name;
	sampler_create_fn *create;
	/* True if it fails here whatever is asked of it, so that the next one is tried. */
	bool (*is_denied)(const struct system *system);
	/* These two are for one that stands in for another. */
	bool (*serves)(const struct sampling *sampling);
	const char *lacks;
};

/* The best comes first. */
static const struct sampler_type types[] = {
	{ "perf", perf_sampler_create, .is_denied = perf_sampler_is_denied },
	{ "timer", timer_sampler_create, .serves = timer_sampler_serves,
	  .lacks = "kernel stacks and hardware events" },
};

struct error *samplers_find(const char *name, const struct sampler_type **out)
{
	*out = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (strcasecmp(name, types[i].name) == 0)
			*out = &types[i];
	}
	return *out || strcasecmp(name, "auto") == 0 ?
		       NULL :
		       error_new("'%s' is not auto, perf or timer", name);
}

static struct error *create(const struct sampler_type *type, const struct sampler_request *request,
			    struct sampler **out)
{
	TRY(type->create(request, out));
	(*out)->name = type->name;
	return NULL;
}

/* Takes over both. */
static struct error *join(struct error *first, const struct sampler_type *type,
			  struct error *second)
{
	struct error *both = error_new("%s, and the %s sampler cannot stand in: %s", first->message,
				       type->name, second->message);
	if (first->advice && second->advice)
		error_advise(both, "%s; for the %s sampler, %s", first->advice, type->name,
			     second->advice);
	error_destroy(first);
	error_destroy(second);
	return both;
}

struct error *samplers_create(const struct sampler_type *chosen,
			      const struct sampler_request *request, struct sampler **out)
{
	struct error *err = create(chosen ? chosen : types, request, out);
	for (const struct sampler_type *next = types + 1;
	     err && !chosen && next < types + ARRAY_SIZE(types) &&
	     next->serves(request->sampling) && next[-1].is_denied(request->system);
	     next++) {
		struct error *failure = create(next, request, out);
		if (!failure) {
			log_note("using the %s sampler, without %s, as %s", next->name, next->lacks,
				 err->message);
			error_destroy(err);
			return NULL;
		}
		err = join(err, next, failure);
	}
	return err;
}
