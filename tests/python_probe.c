/*
 * Shows what the recorder makes of a CPython, for test_python.py to compare with its own word.
 *   python_probe layout BINARY   prints each field, as python_headers.c does
 *   python_probe lines MINOR FIRST-LINE CODE-SIZE TABLE...   prints each instruction's line
 */
#include <fcntl.h>
#include <stdio.h>

#include "libutil/os/io.h"
#include "record/capture/runtimes/python/build.h"
#include "record/capture/runtimes/python/lines.h"

static bool show_layout(const char *path)
{
	struct python_build build;
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (!python_build_inspect(fd, &build) || !build.is_supported)
		return false;
#define SHOW(name) printf("%s %u\n", #name, build.layout.name);
	PYTHON_FIELDS(SHOW)
	return true;
}

static bool show_lines(unsigned minor, char **words)
{
	for (; words[0] && words[1] && words[2]; words += 3) {
		CLEANUP(buffer_deinit) struct buffer table = { 0 };
		for (const char *hex = words[2]; hex[0] && hex[1]; hex += 2)
			buffer_put_u8(&table,
				      (uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16));
		for (uint64_t offset = 0; offset < strtoul(words[1], NULL, 10); offset += 2)
			printf("%u ",
			       python_line_at(minor, buffer_span(&table),
					      (uint32_t)strtoul(words[0], NULL, 10), offset));
		putchar('\n');
	}
	return !words[0];
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	return !(strcmp(argv[1], "layout") == 0 ?
			 show_layout(argv[2]) :
			 show_lines((unsigned)strtoul(argv[2], NULL, 10), argv + 3));
}
