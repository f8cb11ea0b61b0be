/*
 * samplers: the choice among the samplers.
 */
#ifndef RECORD_SAMPLERS_H
#define RECORD_SAMPLERS_H

#include "record/sampler/sampler.h"

struct sampler_type;

/* "auto" gives NULL. */
MUST_CHECK struct error *samplers_find(const char *name, const struct sampler_type **out);
/* With no `chosen` one, the first that this machine allows; a note then says what that costs. */
MUST_CHECK struct error *samplers_create(const struct sampler_type *chosen,
					 const struct sampler_request *request,
					 struct sampler **out);

#endif
