#include "convert/catalog/debuginfod.h"

#ifdef HAVE_DEBUGINFOD

#include <elfutils/debuginfod.h>

#include "libutil/os/io.h"
#include "libutil/os/library.h"

#define LIBRARY "libdebuginfod.so.1"

#define FUNCTIONS(EACH, table)                 \
	EACH(table, debuginfod_begin)          \
	EACH(table, debuginfod_end)            \
	EACH(table, debuginfod_find_debuginfo) \
	EACH(table, debuginfod_find_executable)

struct debuginfod {
	debuginfod_client *client;
	FUNCTIONS(LIBRARY_MEMBER, )
};

struct error *debuginfod_create(struct debuginfod **out)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!urls || !*urls)
		return error_advise(error_new("--debuginfod: no server is named"),
				    "set " DEBUGINFOD_URLS_ENV_VAR " to its address");
	CLEANUP(freep) struct debuginfod *loaded = must_calloc(1, sizeof(*loaded));
	TRY(error_advise(error_prefix(LIBRARY_LOAD(LIBRARY, FUNCTIONS, loaded), "--debuginfod"),
			 "install libdebuginfod1 (Debian) or elfutils-debuginfod-client"));
	loaded->client = loaded->debuginfod_begin();
	if (!loaded->client)
		return error_new("--debuginfod: " LIBRARY " does not start");
	*out = TAKE(loaded);
	return NULL;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	if (debuginfod)
		debuginfod->debuginfod_end(debuginfod->client);
	free(debuginfod);
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, bool debug_file)
{
	if (!debuginfod || !id->size)
		return NULL;
	char *path = NULL;
	CLEANUP(closep) const int fd = (debug_file ? debuginfod->debuginfod_find_debuginfo :
						     debuginfod->debuginfod_find_executable)(
		debuginfod->client, id->bytes, id->size, &path);
	return fd < 0 ? NULL : path;
}

#else

struct error *debuginfod_create(struct debuginfod **out)
{
	*out = NULL;
	return error_advise(error_new("--debuginfod: this kprof was built without libdebuginfod"),
			    "fetch the files with debuginfod-find and name them with --symfs");
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	(void)debuginfod;
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, bool debug_file)
{
	(void)debuginfod;
	(void)id;
	(void)debug_file;
	return NULL;
}

#endif
