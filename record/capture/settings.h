/*
 * settings: what the user has chosen about what is captured.
 */
#ifndef RECORD_CAPTURE_SETTINGS_H
#define RECORD_CAPTURE_SETTINGS_H

#include "libutil/base.h"

struct capture_settings {
	bool self_contained;
	bool is_read_meanwhile; /* The output is no file, and its reader cannot look ahead. */
	bool drops_old_rounds;	/* As --keep-last does. */
	bool reads_interpreters;
	bool cmdlines;
	bool notes_cgroups;
	bool no_cache;
	bool jit;
	const char *cache_folder; /* NULL for the default. */
	uint64_t cache_limit;
};

#endif
