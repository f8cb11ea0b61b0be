/* A program that has Python as a library, and loads it only after it has started. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	int (*run)(int, char **) = NULL;
	if (library)
		*(void **)&run = dlsym(library, "Py_BytesMain");
	if (!run) {
		fputs("usage: python_host LIBPYTHON PYTHON ARGUMENT...\n", stderr);
		return 2;
	}
	return run(argc - 2, argv + 2) ? 1 : 0;
}
