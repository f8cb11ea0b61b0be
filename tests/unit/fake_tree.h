/* A temporary folder of small files, to stand in for /proc and /sys. Include after cmocka. */
#ifndef TESTS_UNIT_FAKE_TREE_H
#define TESTS_UNIT_FAKE_TREE_H

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "libutil/base.h"

static inline char *fake_tree_create(void)
{
	const char *temporary = getenv("TMPDIR");
	char *top = must_format("%s/kprof-tree-XXXXXX", temporary ? temporary : "/tmp");
	assert_non_null(mkdtemp(top));
	return top;
}

static inline void fake_tree_put(const char *top, const char *name, const void *bytes, size_t size)
{
	CLEANUP(freep) char *path = must_format("%s/%s", top, name);
	for (char *slash = path + strlen(top); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	FILE *file = fopen(path, "w");
	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
}

static inline void fake_tree_write(const char *top, const char *name, const char *text)
{
	fake_tree_put(top, name, text, strlen(text));
}

static inline int fake_tree_remove_entry(const char *path, const struct stat *status, int kind,
					 struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

/* Frees `top` too. Returns 0 on success. */
static inline int fake_tree_destroy(char *top)
{
	const int result = nftw(top, fake_tree_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	free(top);
	return result;
}

#endif
