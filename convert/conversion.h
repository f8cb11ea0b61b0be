/*
 * conversion: one run of kprof-convert. It opens the inputs and the outputs, runs a pipeline
 * over each input, and gives the outputs their names only when all of them are complete.
 */
#ifndef CONVERT_CONVERSION_H
#define CONVERT_CONVERSION_H

#include "convert/options.h"

/* `*is_complete` is false if an input was incomplete or damaged, which has then been said. */
MUST_CHECK struct error *conversion_run(const struct options *options, bool *is_complete);

#endif
