#include "record/timer/mappings.h"

#include "libutil/os/io.h"
#include "record/os/proc.h"

void mappings_deinit(struct mappings *mappings)
{
	VECTOR_FOR_EACH (known, &mappings->list)
		freep(&known->mmap.path);
	VECTOR_FREE(&mappings->list);
}

static int compare_address(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct mmap_record *mmap = &((const struct known_mapping *)item)->mmap;
	return address < mmap->start ? -1 : address - mmap->start >= mmap->length;
}

static struct known_mapping *find(const struct mappings *mappings, uint64_t address)
{
	return mappings->list.count ? bsearch(&address, mappings->list.items, mappings->list.count,
					      sizeof(struct known_mapping), compare_address) :
				      NULL;
}

/* A file that is deleted keeps the path that it had. */
static bool is_same(const struct mmap_record *a, const struct mmap_record *b)
{
	return a->start == b->start && a->length == b->length && a->offset == b->offset &&
	       a->mark.inode == b->mark.inode && a->mark.major == b->mark.major &&
	       a->mark.minor == b->mark.minor && starts_with(b->path, a->path) &&
	       (!b->path[strlen(a->path)] || strcmp(b->path + strlen(a->path), " (deleted)") == 0);
}

static uint64_t change_time(const char *proc, uint32_t tid, const struct mmap_record *mmap)
{
	if (!mmap->mark.inode)
		return 0;
	CLEANUP(freep) char *path = must_format("%s/%u/root%s", proc, tid, mmap->path);
	struct stat status;
	return stat(path, &status) == 0 ? timespec_ns(status.st_ctim) : 0;
}

void mappings_read(struct mappings *mappings, struct records *records, struct task_id task,
		   uint64_t faults)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	succeeded(proc_read_maps(records->proc, task.tid, &text));
	struct mappings found = { .faults = faults };
	for (char *rest = buffer_text(&text); rest;) {
		struct known_mapping next = { .checked_at = faults };
		if (!proc_parse_code_mapping(strsep(&rest, "\n"), &next.mmap))
			continue;
		const struct known_mapping *known = find(mappings, next.mmap.start);
		if (known && is_same(&known->mmap, &next.mmap)) {
			next = *known;
		} else {
			next.changed_at = change_time(records->proc, task.tid, &next.mmap);
			records_put_mapping(records, task, next.mmap);
		}
		next.mmap.path = must_strdup(next.mmap.path);
		VECTOR_PUSH(&found.list, next);
	}
	mappings_deinit(mappings);
	*mappings = found;
}

/* A plugin that is built anew and loaded again may have the same address, path and inode. */
static void check_file_at(struct mappings *mappings, struct records *records, struct task_id task,
			  uint64_t address)
{
	struct known_mapping *known = find(mappings, address);
	if (!known || known->checked_at == mappings->faults)
		return;
	known->checked_at = mappings->faults;
	const uint64_t changed_at = change_time(records->proc, task.tid, &known->mmap);
	if (changed_at != known->changed_at)
		records_put_mapping(records, task, known->mmap);
	known->changed_at = changed_at;
}

void mappings_update(struct mappings *mappings, struct records *records, struct task_id task,
		     const struct position *position)
{
	/* No file is loaded without a page fault, but memory may be made executable. */
	if (position->faults != mappings->faults || !find(mappings, position->ip))
		mappings_read(mappings, records, task, position->faults);
	check_file_at(mappings, records, task, position->ip);
	if (!mappings->list.count)
		return;
	const struct mmap_record *last = &mappings->list.items[mappings->list.count - 1].mmap;
	const uint64_t from = mappings->list.items[0].mmap.start, to = last->start + last->length;
	const bool is_narrow = to <= UINT32_MAX;
	for (struct cursor c = cursor_over(position->stack, false); cursor_left(&c) >= WORD;) {
		const uint64_t word = is_narrow ? cursor_u32(&c) : cursor_u64(&c);
		if (word >= from && word < to)
			check_file_at(mappings, records, task, word);
	}
}
