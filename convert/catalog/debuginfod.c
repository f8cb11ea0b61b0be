#include "convert/catalog/debuginfod.h"

#ifdef HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "libutil/os/io.h"

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
	debuginfod_client *client;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find_debug_file;
	__typeof__(debuginfod_find_executable) *find_binary;
};

#define LOAD(library, function) ((__typeof__(function) *)dlsym(library, #function))

struct error *debuginfod_create(struct debuginfod **out)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!urls || !*urls)
		return error_advise(error_new("--debuginfod: no server is named"),
				    "set " DEBUGINFOD_URLS_ENV_VAR " to its address");
	void *library = dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return error_advise(
			error_new("--debuginfod: %s", dlerror()),
			"install libdebuginfod1 (Debian) or elfutils-debuginfod-client");
	debuginfod_client *client = LOAD(library, debuginfod_begin)();
	if (!client)
		return error_new("--debuginfod: " LIBRARY " does not start");
	*out = must_calloc(1, sizeof(**out));
	**out = (struct debuginfod){ client, LOAD(library, debuginfod_end),
				     LOAD(library, debuginfod_find_debuginfo),
				     LOAD(library, debuginfod_find_executable) };
	return NULL;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	if (debuginfod)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id, bool debug_file)
{
	if (!debuginfod || !id->size)
		return NULL;
	char *path = NULL;
	CLEANUP(closep) const int fd =
		(debug_file ? debuginfod->find_debug_file : debuginfod->find_binary)(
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
