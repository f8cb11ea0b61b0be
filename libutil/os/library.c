#include "libutil/os/library.h"

#include <dlfcn.h>

struct error *library_load(const char *file, const struct library_binding *bindings)
{
	void *library = dlopen(file, RTLD_NOW);
	if (!library)
		return error_new("%s", dlerror());
	for (; bindings->name; bindings++) {
		void *function = dlsym(library, bindings->name);
		if (!function)
			return error_new("%s has no %s()", file, bindings->name);
		memcpy(bindings->pointer, &function, sizeof(function));
	}
	return NULL;
}
