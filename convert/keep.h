/*
 * keep: no output destroys a recording that could not be made again. A file that is in the way and
 * may be one is renamed, to NAME.old.1 and so on. Only a perf.data that we wrote is known not
 * to be: it has a mark, an extended attribute that holds until the file is written to.
 */
#ifndef CONVERT_KEEP_H
#define CONVERT_KEEP_H

#include "libutil/os/outfile.h"

/* True for a recording in any known format, and for a file that we may not read. */
bool keep_may_be_recording(const char *path);
/* The same, and for a pprof profile. */
bool keep_may_be_input(const char *path);

/* As outfile_publish(), for an output that keeps no earlier file. */
MUST_CHECK struct error *keep_publish_report(struct outfile *file);
/*
 * The same for a perf.data, which keeps the one before as NAME.old. One that was made from a
 * pipe `is_only_copy`: like a recorder's output, it gives way only to a later one of its kind.
 */
MUST_CHECK struct error *keep_publish_recording(struct outfile *file, bool is_only_copy);

#endif
