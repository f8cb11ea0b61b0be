#include "convert/model/given.h"

#define TAG_GIVEN (UINT32_C(1) << TAG_GIVEN_BIT)

struct place {
	size_t first, count;
	uint64_t offset;
};

void given_init(struct given *given)
{
	*given = (struct given){ 0 };
	table_init(&given->strings, sizeof(char *));
	table_init(&given->places, sizeof(struct place));
}

void given_deinit(struct given *given)
{
	for (uint32_t i = 0; i < given->strings.count; i++)
		free(table_pointer_at(&given->strings, i));
	table_deinit(&given->strings);
	table_deinit(&given->places);
	VECTOR_FREE(&given->frames);
}

static const char *intern(struct given *given, const char *text)
{
	if (!text)
		return NULL;
	char **copy = table_ensure(&given->strings, key_text(text, 0));
	if (!*copy)
		*copy = must_strdup(text);
	return *copy;
}

uint32_t given_tag(struct given *given, struct given_frames frames, uint64_t *offset)
{
	const size_t first = given->frames.count;
	struct key key = { 0 };
	for (size_t i = 0; i < frames.count; i++) {
		struct given_frame frame = frames.items[i];
		frame.name = intern(given, frame.name);
		frame.symbol = intern(given, frame.symbol);
		frame.file = intern(given, frame.file);
		VECTOR_PUSH(&given->frames, frame);
		const uint64_t words[] = { key.high,
					   (uintptr_t)frame.name,
					   (uintptr_t)frame.symbol,
					   (uintptr_t)frame.file,
					   frame.line,
					   frame.address };
		key = key_bytes(words, sizeof(words), key.low);
	}
	const uint32_t index = table_intern(&given->places, key);
	struct place *place = table_value(&given->places, index);
	if (place->count)
		given->frames.count = first;
	else
		*place = (struct place){ first, frames.count, *offset };
	*offset = place->offset;
	return TAG_GIVEN | index;
}

struct given_frames given_frames_of(const struct given *given, uint32_t tag)
{
	const struct place *place = table_value(&given->places, tag & ~TAG_GIVEN);
	return (struct given_frames){ given->frames.items + place->first, place->count };
}
