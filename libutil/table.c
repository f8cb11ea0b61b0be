#include "libutil/table.h"

#include <sys/auxv.h>
#include <xxhash.h>

#include "libutil/cursor.h"

/* Small tables are the hottest, and collisions there cost mispredicted branches. */
#define FEWEST_SLOTS 256
#define LOOK_AHEAD 16

struct key key_bytes(const void *data, size_t size, uint64_t salt)
{
	const XXH128_hash_t digest = XXH3_128bits_withSeed(data, size, salt);
	return key_pair(digest.high64, digest.low64);
}

struct key key_text(const char *text, uint64_t salt)
{
	return key_bytes(text, strlen(text), salt);
}

uint64_t hash_seed(void)
{
	return span_u64((struct span){ (const uint8_t *)getauxval(AT_RANDOM), 16 }, 0);
}

void table_init(struct table *table, size_t value_size)
{
	*table = (struct table){
		.seed = hash_seed(),
		.entry_size = (uint32_t)(sizeof(struct key) + ALIGN_UP(value_size, 8)),
	};
}

void table_deinit(struct table *table)
{
	free(TAKE(table->entries));
	free(TAKE(table->slots));
	table->count = 0;
	table->mask = 0;
}

void table_clear(struct table *table)
{
	if (table->count)
		memset(table->slots, 0, ((size_t)table->mask + 1) * sizeof(*table->slots));
	table->count = 0;
}

static size_t capacity(const struct table *table)
{
	return ((size_t)table->mask + 1) / 2;
}

static uint32_t hash_at(const struct table *table, uint32_t index)
{
	return key_hash(*table_key(table, index), table->seed);
}

/* Gives an entry the first empty slot from its own on. */
static inline void place(struct table *table, uint32_t index)
{
	const uint32_t hash = hash_at(table, index), mask = table->mask;
	uint32_t at = hash & mask;
	while (table->slots[at])
		at = (at + 1) & mask;
	table->slots[at] = (hash & ~mask) | (index + 1);
}

static void grow(struct table *table)
{
	if (table->mask >= INT32_MAX)
		out_of_memory();
	table->mask = table->mask ? table->mask * 2 + 1 : FEWEST_SLOTS - 1;
	free(table->slots);
	table->slots = must_calloc((size_t)table->mask + 1, sizeof(*table->slots));
	table->entries = must_realloc(table->entries, capacity(table), table->entry_size);
	for (uint32_t i = 0; i < table->count; i++) {
		if (i + LOOK_AHEAD < table->count)
			__builtin_prefetch(
				&table->slots[hash_at(table, i + LOOK_AHEAD) & table->mask]);
		place(table, i);
	}
}

uint32_t table_add(struct table *table, struct key key)
{
	if (table->count == capacity(table))
		grow(table);
	const uint32_t index = table->count++;
	memset(table_key(table, index), 0, table->entry_size);
	*table_key(table, index) = key;
	place(table, index);
	return index;
}

void table_intern_all(struct table *table, const struct key *keys, size_t count, uint32_t *indexes)
{
	if (table->count) {
		for (size_t i = 0; i < count; i++) {
			indexes[i] = key_hash(keys[i], table->seed);
			__builtin_prefetch(&table->slots[indexes[i] & table->mask]);
		}
		for (size_t i = 0; i < count; i++) {
			indexes[i] =
				table_index_in(table, table_probe(table, indexes[i], indexes[i]));
			if (indexes[i] != TABLE_NONE)
				__builtin_prefetch(table_key(table, indexes[i]));
		}
	} else {
		memset(indexes, 0xff, count * sizeof(*indexes));
	}
	for (size_t i = 0; i < count; i++) {
		if (indexes[i] == TABLE_NONE || !key_equal(*table_key(table, indexes[i]), keys[i]))
			indexes[i] = table_intern(table, keys[i]);
	}
}

/* Empties a slot, and moves back the later ones that could not be reached past the hole. */
static void close_hole(struct table *table, uint32_t hole)
{
	for (uint32_t at = (hole + 1) & table->mask; table->slots[at];
	     at = (at + 1) & table->mask) {
		const uint32_t home = hash_at(table, table_index_in(table, &table->slots[at]));
		if (((at - home) & table->mask) >= ((at - hole) & table->mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole] = 0;
}

void table_remove(struct table *table, struct key key)
{
	const uint32_t index = table_index(table, key);
	if (index == TABLE_NONE)
		return;
	close_hole(table, (uint32_t)(table_slot(table, key) - table->slots));
	const uint32_t last = --table->count;
	if (index != last) {
		*table_slot(table, *table_key(table, last)) -= last - index;
		memcpy(table_key(table, index), table_key(table, last), table->entry_size);
	}
}
