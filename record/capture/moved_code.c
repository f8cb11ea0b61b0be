#include "record/capture/moved_code.h"

#include <unistd.h>

#include "libutil/os/io.h"
#include "record/capture/locate.h"
#include "record/os/memory.h"
#include "record/os/proc.h"

#define PAGE (4 * KIB)
#define CHUNK (64 * PAGE)

/* A program may copy its code alone, and leave zeros for what shared its first and last page. */
static bool is_copy_of(const uint8_t *copy, const uint8_t *original)
{
	if (memcmp(copy, original, PAGE) == 0)
		return true;
	size_t from = 0, to = PAGE;
	while (from < to && !copy[from])
		from++;
	while (from < to && !copy[to - 1])
		to--;
	return from < to && memcmp(copy + from, original + from, to - from) == 0;
}

/* By the time that we look, the file itself may be back where other code has run. */
static bool is_still_mapped(const char *proc, const struct mmap_record *copy, uint64_t address)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	succeeded(proc_read_maps(proc, copy->tid, &text));
	for (char *rest = buffer_text(&text); rest;) {
		struct mmap_record now;
		if (proc_parse_mapping(strsep(&rest, "\n"), &now) &&
		    address - now.start < now.length)
			return now.mark.inode == copy->mark.inode && moved_code_may_be_in(&now);
	}
	return false;
}

struct comparison {
	const struct moved_code *search;
	const struct mmap_record *copy;
	struct mmap_record run; /* The pages that have matched since the last that did not. */
	bool has_found;
};

static void end_run(struct comparison *comparison, uint64_t skipped)
{
	const struct moved_code *search = comparison->search;
	struct mmap_record *run = &comparison->run;
	if (run->length && (comparison->has_found ||
			    is_still_mapped(search->proc, comparison->copy, run->start))) {
		struct mmap_record found = *run;
		search->found(search->context, &found);
		comparison->has_found = true;
	}
	run->start += run->length + skipped;
	run->offset += run->length + skipped;
	run->length = 0;
}

/* If the original is only a guess, the first page settles it. */
static bool compare(const struct moved_code *search, const struct mmap_record *copy,
		    const struct mmap_record *original, bool is_guess)
{
	struct located file;
	if (!locate_mapped_file(search->proc, original, 0, &file))
		return false;
	CLEANUP(closep) const int fd = file.fd;
	CLEANUP(freep) uint8_t *in_memory = must_realloc(NULL, CHUNK, 1);
	CLEANUP(freep) uint8_t *in_file = must_realloc(NULL, CHUNK, 1);
	struct comparison comparison = { search, copy, *original, false };
	comparison.run.length = 0;
	for (uint64_t done = 0; done < original->length; done += CHUNK) {
		const size_t size =
			memory_read(search->proc, copy->tid, original->start + done, in_memory,
				    (size_t)MIN(CHUNK, original->length - done));
		size_t got;
		if (!succeeded(io_read_at(fd, original->path, original->offset + done, in_file,
					  size, &got)))
			break;
		memset(in_file + got, 0, size - got);
		for (size_t at = 0; at < got && size - at >= PAGE; at += PAGE) {
			if (is_copy_of(in_memory + at, in_file + at))
				comparison.run.length += PAGE;
			else if (is_guess && !done && !at)
				return false;
			else
				end_run(&comparison, PAGE);
		}
		if (got < CHUNK)
			break;
	}
	end_run(&comparison, 0);
	return comparison.has_found;
}

bool moved_code_compare(const struct moved_code *search, const struct mmap_record *copy,
			const struct mmap_record *original)
{
	return compare(search, copy, original, false);
}

static bool is_of_a_file(const struct mmap_record *mapping)
{
	return mapping->path && *mapping->path == '/' && !mmap_path_is_anonymous(mapping->path);
}

/* From one segment to the next, linkers let addresses get ahead of offsets by a page of some size.
 */
static bool compare_beside(const struct moved_code *search, const struct mmap_record *copy,
			   const struct mmap_record *neighbour)
{
	static const uint64_t gains[] = { 0, PAGE, 2 * PAGE, 64 * KIB, 2 * MIB };
	if (!copy->path || copy->is_data || !mmap_path_is_anonymous(copy->path) ||
	    !moved_code_may_be_in(copy) || !is_of_a_file(neighbour))
		return false;
	struct mmap_record original = *copy;
	original.path = neighbour->path;
	original.mark = neighbour->mark;
	for (size_t i = 0; i < ARRAY_SIZE(gains); i++) {
		original.offset = neighbour->offset + (copy->start - neighbour->start) +
				  (neighbour->start < copy->start ? -gains[i] : gains[i]);
		if (original.offset <= INT64_MAX && compare(search, copy, &original, true))
			return true;
	}
	return false;
}

void moved_code_scan(const struct moved_code *search, uint32_t pid, uint32_t tid)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	succeeded(proc_read_maps(search->proc, tid, &text));
	struct mmap_record before = { 0 }, now;
	bool is_settled = false;
	for (char *rest = buffer_text(&text); rest && proc_parse_mapping(strsep(&rest, "\n"), &now);
	     before = now) {
		now.pid = pid;
		now.tid = tid;
		const bool is_near = now.start - before.start - before.length <= 2 * MIB;
		if (is_near && !is_settled)
			compare_beside(search, &before, &now);
		is_settled = is_near && compare_beside(search, &now, &before);
	}
}
