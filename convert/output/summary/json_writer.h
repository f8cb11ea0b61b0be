/*
 * json_writer: the members of the JSON summary. A `key` of NULL makes an item of a list.
 */
#ifndef CONVERT_OUTPUT_SUMMARY_JSON_WRITER_H
#define CONVERT_OUTPUT_SUMMARY_JSON_WRITER_H

#include "convert/output/output.h"

struct json {
	struct outbuf *outbuf;
	const struct results *results;
	bool needs_comma;
};

/* Starts a member, whose value the caller appends. */
struct buffer *json_member(struct json *json, const char *key);
void json_begin(struct json *json, const char *key, char bracket);
void json_end(struct json *json, char bracket);

void json_number(struct json *json, const char *key, uint64_t value);
void json_flag(struct json *json, const char *key, bool value);
void json_text(struct json *json, const char *key, const char *text); /* NULL is null. */
/* A pid, tid, CPU or line; all ones is null. */
void json_id(struct json *json, const char *key, uint32_t id);
/* The `name`, `qualifier` and `binary` of one of the input's functions. */
void json_function(struct json *json, uint32_t id);
/* `samples` and `period`; and the same after `total_`. */
void json_weight(struct json *json, struct weight weight);
void json_total(struct json *json, struct weight total);

#endif
