#include "convert/output/summary/json_writer.h"

#include <inttypes.h>

struct buffer *json_member(struct json *json, const char *key)
{
	outbuf_drain(json->outbuf);
	struct buffer *out = &json->outbuf->bytes;
	if (json->needs_comma)
		buffer_put_text(out, key ? ", " : ",\n");
	if (key) {
		text_put_json(out, key);
		buffer_put_text(out, ": ");
	}
	json->needs_comma = true;
	return out;
}

void json_begin(struct json *json, const char *key, char bracket)
{
	buffer_put_u8(json_member(json, key), (uint8_t)bracket);
	json->needs_comma = false;
}

void json_end(struct json *json, char bracket)
{
	buffer_put_u8(&json->outbuf->bytes, (uint8_t)bracket);
	json->needs_comma = true;
}

void json_number(struct json *json, const char *key, uint64_t value)
{
	buffer_printf(json_member(json, key), "%" PRIu64, value);
}

void json_flag(struct json *json, const char *key, bool value)
{
	buffer_put_text(json_member(json, key), value ? "true" : "false");
}

void json_text(struct json *json, const char *key, const char *text)
{
	if (text)
		text_put_json(json_member(json, key), text);
	else
		buffer_put_text(json_member(json, key), "null");
}

void json_id(struct json *json, const char *key, uint32_t id)
{
	if (id == UINT32_MAX)
		json_text(json, key, NULL);
	else
		json_number(json, key, id);
}

void json_weight(struct json *json, struct weight weight)
{
	json_number(json, "samples", weight.samples);
	json_number(json, "period", weight.period);
}

void json_total(struct json *json, struct weight total)
{
	json_number(json, "total_samples", total.samples);
	json_number(json, "total_period", total.period);
}

void json_function(struct json *json, uint32_t id)
{
	const struct function *function = names_function(json->results->now.names, id);
	CLEANUP(freep) char *qualifier = definition_qualifier(function->definition);
	json_text(json, "name", function->name);
	json_text(json, "qualifier", qualifier);
	json_text(json, "binary", function->binary->name);
}
