/*
 * table: the one hash map, from a 128-bit key to a value of a fixed size.
 * Entries are numbered from 0 in the order they came, so an index serves as an id and iteration
 * is repeatable. Only table_remove() renumbers: the last entry takes the freed index.
 * A pointer to a value is valid until the table next changes.
 */
#ifndef LIBUTIL_TABLE_H
#define LIBUTIL_TABLE_H

#include "libutil/base.h"

#define TABLE_NONE UINT32_MAX

struct key {
	uint64_t high;
	uint64_t low;
};

struct table {
	uint8_t *entries; /* Each a key, then a value. */
	/* 0, or an entry's index plus one. Above the mask is its hash, which spares reading others.
	 */
	uint32_t *slots;
	uint64_t seed;
	uint32_t count;
	uint32_t mask;
	uint32_t entry_size;
};

static inline struct key key_pair(uint64_t high, uint64_t low)
{
	return (struct key){ high, low };
}

static inline struct key key_number(uint64_t number)
{
	return (struct key){ 0, number };
}

static inline bool key_equal(struct key a, struct key b)
{
	return a.high == b.high && a.low == b.low;
}

/* A 128-bit digest stands for longer keys. It is the same on every machine. */
struct key key_bytes(const void *data, size_t size, uint64_t salt);
struct key key_text(const char *text, uint64_t salt);

/* Differs from run to run, so that no input can be built to collide. */
uint64_t hash_seed(void);

static inline uint32_t key_hash(struct key key, uint64_t seed)
{
	uint64_t hash = (key.high ^ seed) * UINT64_C(0x9e3779b97f4a7c15);
	hash = (hash ^ (hash >> 32) ^ key.low) * UINT64_C(0xd6e8feb86659fd93);
	return (uint32_t)(((hash ^ (hash >> 32)) * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
}

void table_init(struct table *table, size_t value_size);
void table_deinit(struct table *table);
void table_clear(struct table *table);

static inline struct key *table_key(const struct table *table, uint32_t index)
{
	return (struct key *)(void *)(table->entries + (size_t)index * table->entry_size);
}

static inline void *table_value(const struct table *table, uint32_t index)
{
	return table_key(table, index) + 1;
}

/* The index in a slot; TABLE_NONE if it is empty. */
static inline uint32_t table_index_in(const struct table *table, const uint32_t *slot)
{
	return (*slot & table->mask) - 1;
}

/* The first slot from `at` on that is empty, or may be of a key with this hash. */
static inline uint32_t *table_probe(const struct table *table, uint32_t hash, uint32_t at)
{
	while (table->slots[at & table->mask] &&
	       (table->slots[at & table->mask] ^ hash) > table->mask)
		at++;
	return &table->slots[at & table->mask];
}

/* The slot that holds `key`, or the empty one where it would go. */
static inline uint32_t *table_slot(const struct table *table, struct key key)
{
	const uint32_t hash = key_hash(key, table->seed);
	uint32_t *slot = table_probe(table, hash, hash);
	while (*slot && !key_equal(*table_key(table, table_index_in(table, slot)), key))
		slot = table_probe(table, hash, (uint32_t)(slot - table->slots) + 1);
	return slot;
}

/* The key's index, or TABLE_NONE. */
static inline uint32_t table_index(const struct table *table, struct key key)
{
	return table->count ? table_index_in(table, table_slot(table, key)) : TABLE_NONE;
}

/* The key's value, or NULL. */
static inline void *table_find(const struct table *table, struct key key)
{
	const uint32_t index = table_index(table, key);
	return index == TABLE_NONE ? NULL : table_value(table, index);
}

/* Adds a key that is not there yet, with a value of zeros, and returns its index. */
uint32_t table_add(struct table *table, struct key key);

/* The key's index; it is added if need be. */
static inline uint32_t table_intern(struct table *table, struct key key)
{
	const uint32_t index = table_index(table, key);
	return index == TABLE_NONE ? table_add(table, key) : index;
}

/* Adds the key if need be, and returns true if it is new. */
static inline bool table_insert(struct table *table, struct key key)
{
	const uint32_t known = table->count;
	return table_intern(table, key) == known;
}

/* The key's value; it is added if need be. */
static inline void *table_ensure(struct table *table, struct key key)
{
	return table_value(table, table_intern(table, key));
}

/* Interns many keys, faster than one by one in a large table, as their cache misses overlap. */
void table_intern_all(struct table *table, const struct key *keys, size_t count, uint32_t *indexes);

void table_remove(struct table *table, struct key key);

/* For tables of pointers: the key's pointer, or NULL. */
static inline void *table_pointer(const struct table *table, struct key key)
{
	void *const *value = table_find(table, key);
	return value ? *value : NULL;
}

static inline void *table_pointer_at(const struct table *table, uint32_t index)
{
	return *(void *const *)table_value(table, index);
}

static inline void table_set_pointer(struct table *table, struct key key, void *pointer)
{
	*(void **)table_ensure(table, key) = pointer;
}

#endif
