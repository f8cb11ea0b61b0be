/* perf's table of build ids. */
#include "convert/input/perf/reader.h"
#include "convert/input/swap.h"

#define ID_FIELD_SIZE 24
#define HOST_PID UINT32_MAX
#define MAX_LISTED_IDS (4 * MIB)

/* Before guests, an entry had no pid, so its path starts where the id's length now is. */
static bool lacks_pid(struct cursor body, uint16_t misc)
{
	const uint32_t pid = cursor_u32(&body);
	cursor_skip(&body, BUILD_ID_PERF_MAX);
	const uint8_t byte = cursor_u8(&body);
	return !(misc & BUILD_ID_MISC_HAS_SIZE) && pid != HOST_PID && (byte == '/' || byte == '[');
}

static struct build_id read_id(struct cursor *body, uint16_t misc)
{
	struct cursor field = cursor_over(cursor_bytes(body, ID_FIELD_SIZE), false);
	struct span id = cursor_bytes(&field, BUILD_ID_PERF_MAX);
	const uint8_t size = cursor_u8(&field);
	if (misc & BUILD_ID_MISC_HAS_SIZE) {
		id.size = MIN(id.size, size);
		return build_id_from_bytes(id);
	}
	while (id.size && memcmp(id.data + id.size - 4, "\0\0\0", 4) == 0)
		id.size -= 4;
	return build_id_from_bytes(id);
}

static void list_id(struct recording *recording, const char *path, const struct build_id *id)
{
	if (recording->listed_ids.count < MAX_LISTED_IDS)
		*(struct build_id *)table_ensure(&recording->listed_ids, key_text(path, 0)) = *id;
	else
		recording_damaged(recording, "it lists more build ids than the limit of %zu",
				  MAX_LISTED_IDS);
}

static bool read_entry(struct recording *recording, uint16_t misc, struct cursor body)
{
	if (!lacks_pid(body, misc))
		cursor_skip(&body, sizeof(uint32_t));
	const struct build_id id = read_id(&body, misc);
	const struct span text = cursor_rest(&body);
	const uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (!id.size || cpumode_is_guest(mode))
		return !body.overrun;
	CLEANUP(freep) char *path = must_strndup((const char *)text.data, text.size);
	list_id(recording, path, &id);
	/* perf lists the kernel under the path of its image if it found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && *path != '[' && !strstr(basename(path), ".ko"))
		list_id(recording, KERNEL_NAME, &id);
	return true;
}

void perf_build_ids_read(struct recording *recording, struct cursor entries)
{
	while (cursor_left(&entries)) {
		const struct perf_event_header header = swap_read_header(
			cursor_bytes(&entries, RECORD_HEADER_SIZE), entries.swapped);
		const struct span body =
			cursor_bytes(&entries, (uint64_t)header.size - RECORD_HEADER_SIZE);
		if (!read_entry(recording, header.misc, cursor_over(body, entries.swapped))) {
			recording_damaged(recording, "its table of build ids is damaged");
			return;
		}
	}
}
