/*
 * sources: where the user lets binaries and names come from.
 */
#ifndef CONVERT_CATALOG_SOURCES_H
#define CONVERT_CATALOG_SOURCES_H

#include "libutil/base.h"

/* NULL is "not given". */
struct name_sources {
	const char *symfs;
	const char *cache;
	const char *vmlinux;
	const char *kallsyms;
	bool use_debuginfod;
};

#endif
