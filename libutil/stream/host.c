#include "libutil/stream/host.h"

#include <inttypes.h>

#include "libutil/parse.h"
#include "libutil/stream/block.h"

#define ARGUMENT_KEY "argument"
#define MAX_TEXT (32 * KIB)

static const struct field {
	const char *key;
	size_t offset;
	bool is_number;
} fields[] = {
	{ "hostname", offsetof(struct host, hostname), false },
	{ "release", offsetof(struct host, release), false },
	{ "arch", offsetof(struct host, arch), false },
	{ "cpu_name", offsetof(struct host, cpu_name), false },
	{ "cpu_id", offsetof(struct host, cpu_id), false },
	{ "boot_id", offsetof(struct host, boot_id), false },
	{ "version", offsetof(struct host, version), false },
	{ "target", offsetof(struct host, target), false },
	{ "sampler", offsetof(struct host, sampler), false },
	{ "target_kind", offsetof(struct host, target_kind), true },
	{ "children_left_out", offsetof(struct host, children_left_out), true },
	{ "cpus_available", offsetof(struct host, cpus_available), true },
	{ "cpus_online", offsetof(struct host, cpus_online), true },
	{ "memory_kb", offsetof(struct host, memory_kb), true },
	{ "page_size", offsetof(struct host, page_size), true },
	{ "start_time", offsetof(struct host, start_time), true },
	{ "wall_time", offsetof(struct host, wall_time), true },
};

void host_deinit(struct host *host)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!fields[i].is_number)
			freep((char *)host + fields[i].offset);
	}
	VECTOR_FOR_EACH (argument, &host->arguments)
		free(*argument);
	VECTOR_FREE(&host->arguments);
	*host = (struct host){ 0 };
}

static void put_pair(struct buffer *body, const char *key, const char *value)
{
	if (!value || body->size > BLOCK_MAX_RAW / 2)
		return;
	buffer_put_string(body, key);
	buffer_put(body, value, strnlen(value, MAX_TEXT));
	buffer_put_u8(body, 0);
}

void host_put(struct buffer *body, const struct host *host)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const void *value = (const char *)host + fields[i].offset;
		if (fields[i].is_number) {
			CLEANUP(freep) char *digits =
				must_format("%" PRIu64, *(const uint64_t *)value);
			put_pair(body, fields[i].key, digits);
		} else {
			put_pair(body, fields[i].key, *(char *const *)value);
		}
	}
	VECTOR_FOR_EACH (argument, &host->arguments)
		put_pair(body, ARGUMENT_KEY, *argument);
}

static void set_field(struct host *host, const struct field *field, const char *text)
{
	void *value = (char *)host + field->offset;
	if (!field->is_number) {
		freep(value);
		*(char **)value = must_strdup(text);
	} else if (!succeeded(parse_number(text, UINT64_MAX, value))) {
		*(uint64_t *)value = 0;
	}
}

void host_parse(struct span body, struct host *host)
{
	host_deinit(host);
	for (struct cursor c = cursor_over(body, false); cursor_left(&c);) {
		const char *key = cursor_string(&c);
		const char *value = cursor_string(&c);
		if (strcmp(key, ARGUMENT_KEY) == 0)
			VECTOR_PUSH(&host->arguments, must_strdup(value));
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
			if (strcmp(key, fields[i].key) == 0)
				set_field(host, &fields[i], value);
		}
	}
	/* The first recorders had only this one, and did not name it. */
	if (!host->sampler)
		host->sampler = must_strdup("perf");
}
