/* The build-id cache in a temporary folder: where copies land, and which are evicted. */
#include "tests/unit/seeded.h"

#include <fcntl.h>
#include <unistd.h>

#include "libutil/binary/cache.h"
#include "libutil/os/io.h"
#include "tests/unit/fake_tree.h"

#define CONTENTS "0123456789"

struct place {
	char *top;
	char *cache;
	struct cache_item item;
};

static int set_up(void **state)
{
	struct place *place = *state = must_calloc(1, sizeof(*place));
	place->top = fake_tree_create();
	place->cache = must_format("%s/cache", place->top);
	fake_tree_write(place->top, "app", CONTENTS);
	CLEANUP(freep) char *path = must_format("%s/app", place->top);
	struct stat status;
	const int fd = io_open_regular(AT_FDCWD, path, 0, &status);
	place->item = (struct cache_item){ .id = { 2, { 0xab, 0xcd } },
					   .fd = fd,
					   .size = strlen(CONTENTS),
					   .mtime_ns = timespec_ns(status.st_mtim),
					   .is_original = true };
	return 0;
}

static int tear_down(void **state)
{
	CLEANUP(freep) struct place *place = *state;
	close(place->item.fd);
	free(place->cache);
	return fake_tree_destroy(place->top);
}

static bool store(struct place *place, const char *path, uint8_t id)
{
	place->item.path = path;
	place->item.id.bytes[1] = id;
	return succeeded(cache_store(place->cache, &place->item));
}

static bool exists(const struct place *place, const char *name)
{
	CLEANUP(freep) char *path = must_format("%s/%s", place->top, name);
	struct stat status;
	return lstat(path, &status) == 0;
}

static void assert_holds(const struct place *place, const char *name, const char *text)
{
	CLEANUP(freep) char *found = io_read_value("%s/%s", place->top, name);
	assert_non_null(found);
	assert_string_equal(found, text);
}

static void test_a_copy_outlasts_a_write_in_place(void **state)
{
	assert_true(store(*state, "/bin/app", 1));
	const struct place *place = *state;
	fake_tree_write(place->top, "app", "other");
	assert_holds(place, "cache/bin/app/ab01/elf", CONTENTS);
	assert_holds(place, "cache/.build-id/ab/01/elf", CONTENTS);
}

static void test_a_changed_original_leaves_no_copy(void **state)
{
	struct place *place = *state;
	place->item.mtime_ns--;
	assert_false(store(place, "/app", 1));
	assert_false(exists(place, "cache/app/ab01/elf"));
}

static void test_no_path_leads_outside(void **state)
{
	struct place *place = *state;
	assert_true(store(place, "/../x/./../app", 1));
	assert_holds(place, "cache/_../x/_./_../app/ab01/elf", CONTENTS);
	assert_true(store(place, "/.build-id/ab", 2));
	assert_holds(place, "cache/_.build-id/ab/ab02/elf", CONTENTS);

	CLEANUP(freep) char *link = must_format("%s/out", place->cache);
	assert_int_equal(symlink("..", link), 0);
	assert_false(store(place, "/out/escaped", 3));
	assert_false(exists(place, "escaped"));
}

static void make_long_unused(const struct place *place, const char *entry, const char *id)
{
	CLEANUP(freep) char *copy = must_format("%s/%s/%s/elf", place->cache, entry, id);
	struct stat status;
	assert_int_equal(stat(copy, &status), 0);
	CLEANUP(freep) char *listed =
		must_format("%s/.kprof/%s-%ju", place->cache, id, (uintmax_t)status.st_ino);
	static const struct timespec long_ago[2];
	assert_int_equal(utimensat(AT_FDCWD, listed, long_ago, AT_SYMLINK_NOFOLLOW), 0);
}

static void test_the_least_recently_used_goes_first(void **state)
{
	struct place *place = *state;
	assert_true(store(place, "/a/used", 1) && store(place, "/b/unused", 2));
	make_long_unused(place, "a/used", "ab01");
	make_long_unused(place, "b/unused", "ab02");
	assert_true(store(place, "/a/used", 1));
	cache_trim(place->cache, 2 * strlen(CONTENTS));
	assert_true(exists(place, "cache/b/unused/ab02/elf"));
	cache_trim(place->cache, 2 * strlen(CONTENTS) - 1);
	assert_holds(place, "cache/.build-id/ab/01/elf", CONTENTS);
	assert_false(exists(place, "cache/b") || exists(place, "cache/.build-id/ab/02"));
}

static void test_the_converter_evicts_only_what_it_stored(void **state)
{
	struct place *place = *state;
	assert_true(store(place, "/recorded", 1));
	CLEANUP(freep) char *copy = must_format("%s/recorded/ab01/elf", place->cache);
	const struct cache_item item = { .path = "/embedded",
					 .id = { 2, { 0xab, 2 } },
					 .fd = open(copy, O_RDONLY),
					 .size = strlen(CONTENTS),
					 .is_embedded = true };
	assert_true(succeeded(cache_store(place->cache, &item)));
	cache_trim_embedded(place->cache, strlen(CONTENTS));
	assert_true(exists(place, "cache/embedded/ab02/elf"));
	cache_trim_embedded(place->cache, 0);
	assert_false(exists(place, "cache/embedded") || exists(place, "cache/.build-id/ab/02"));
	assert_true(exists(place, "cache/recorded/ab01/elf"));
	assert_true(succeeded(cache_store(place->cache, &item)));
	close(item.fd);
	cache_trim(place->cache, 0);
	assert_false(exists(place, "cache/embedded") || exists(place, "cache/recorded"));
}

static void test_only_our_copies_are_evicted(void **state)
{
	struct place *place = *state;
	fake_tree_write(place->top, "cache/theirs/ab01/elf", "perf's");
	fake_tree_write(place->top, "cache/ours/ab02/probes", "perf's");
	assert_true(store(place, "/theirs", 1) && store(place, "/ours", 2));
	cache_trim(place->cache, 0);
	assert_true(exists(place, "cache/theirs/ab01/elf"));
	assert_holds(place, "cache/ours/ab02/probes", "perf's");
	assert_false(exists(place, "cache/ours/ab02/elf"));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_copy_outlasts_a_write_in_place),
		TEST(test_a_changed_original_leaves_no_copy),
		TEST(test_no_path_leads_outside),
		TEST(test_the_least_recently_used_goes_first),
		TEST(test_the_converter_evicts_only_what_it_stored),
		TEST(test_only_our_copies_are_evicted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
