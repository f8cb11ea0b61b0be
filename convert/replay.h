/*
 * replay: gives the samples of an aggregate to whatever takes those of a recording, so that filters
 * and outputs serve both. They have no time, and all count as at the start.
 */
#ifndef CONVERT_REPLAY_H
#define CONVERT_REPLAY_H

#include "convert/model/resolved.h"

void replay_aggregate(struct model *model,
		      void (*take)(void *context, const struct resolved *sample), void *context);

#endif
