/*
 * naming: what must be known of all locations before any is shown.
 */
#ifndef CONVERT_REPORT_NAMING_H
#define CONVERT_REPORT_NAMING_H

#include "convert/model/names.h"
#include "convert/profile/profile.h"

/*
 * Completes the buckets, and gives each frame in folded code to the function that its caller calls.
 * If an output shows inlined functions, looks them up too, so that the notes and the qualifiers
 * know of them. If none shows those or lines, one address stands for all of a function's
 * addresses in `by_address`.
 */
void name_profile(struct profile *profile, struct names *names);

#endif
