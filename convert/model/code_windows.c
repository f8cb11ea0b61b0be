#include "convert/model/code_windows.h"

#define LEAST_TO_DROP 1024

struct window {
	uint64_t time;
	size_t size;
	uint8_t bytes[CODE_WINDOW_SIZE];
};

void code_windows_init(struct code_windows *windows)
{
	table_init(&windows->by_place, sizeof(struct window));
	windows->kept_count = 0;
}

void code_windows_deinit(struct code_windows *windows)
{
	table_deinit(&windows->by_place);
}

static bool holds_at(const struct window *window, uint64_t time)
{
	return time - window->time <= CODE_WINDOW_LIFE;
}

static void drop_old(struct code_windows *windows, uint64_t now)
{
	struct table *table = &windows->by_place;
	for (uint32_t i = table->count; i--;) {
		if (!holds_at(table_value(table, i), now))
			table_remove(table, *table_key(table, i));
	}
	windows->kept_count = table->count;
}

bool code_windows_add(struct code_windows *windows, struct span record)
{
	struct note_record note;
	if (!note_record_parse(record, &note) || !note.bytes.size)
		return false;
	if (windows->by_place.count >= 2 * (uint64_t)windows->kept_count + LEAST_TO_DROP)
		drop_old(windows, note.time);
	struct window *window = table_ensure(&windows->by_place, key_pair(note.pid, note.ip));
	window->time = note.time;
	window->size = MIN(note.bytes.size, sizeof(window->bytes));
	memcpy(window->bytes, note.bytes.data, window->size);
	return true;
}

struct span code_windows_find(const struct code_windows *windows, uint32_t pid, uint64_t ip,
			      uint64_t time, uint64_t *start)
{
	*start = ip - ip % CODE_WINDOW_STEP;
	const struct window *window = table_find(&windows->by_place, key_pair(pid, *start));
	return window && holds_at(window, time) ? (struct span){ window->bytes, window->size } :
						  (struct span){ 0 };
}
