/*
 * restate: tells a sink that copies records, and starts in the middle of a recording, of the
 * threads and mappings that are there already.
 */
#ifndef CONVERT_PROFILE_RESTATE_H
#define CONVERT_PROFILE_RESTATE_H

#include "convert/profile/sample_sink.h"

/* The records have no time, so they apply before any other. */
void restate_tasks(struct model *model, struct sample_sink *sink);

#endif
