/*
 * debuginfod: fetches files by build id from the servers in DEBUGINFOD_URLS.
 * The library is loaded only when asked for: it and libcurl take longer to load than a small
 * recording takes to convert.
 */
#ifndef CONVERT_CATALOG_DEBUGINFOD_H
#define CONVERT_CATALOG_DEBUGINFOD_H

#include "libutil/binary/build_id.h"
#include "libutil/error.h"

struct debuginfod;

MUST_CHECK struct error *debuginfod_create(struct debuginfod **out);
void debuginfod_destroy(struct debuginfod *debuginfod); /* Accepts NULL. */

/* The local path of the debug file or the binary, for the caller to free; or NULL. Accepts NULL. */
char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, bool debug_file);

#endif
