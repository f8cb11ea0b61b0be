#include "convert/output/labels.h"

#include <ctype.h>

#include "libutil/parse.h"
#include "libutil/text.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_KEY_SIZE 1024
#define MAX_VALUE_SIZE 2048

const char *labels_find(const struct labels *labels, const char *key)
{
	VECTOR_FOR_EACH (label, &labels->list) {
		if (strcmp(label->key, key) == 0)
			return label->value;
	}
	return NULL;
}

static struct error *check_key(const char *key)
{
	if (!*key || key[strspn(key, KEY_CHARACTERS)] || isdigit((unsigned char)*key))
		return error_advise(error_new("'%s' is not a label's name", key),
				    "use letters, digits and _, and start with no digit");
	if (starts_with(key, "__") || strcmp(key, "pid") == 0 || strcmp(key, "tid") == 0 ||
	    strcmp(key, "comm") == 0)
		return error_advise(error_new("the name '%s' is reserved", key), "choose another");
	return NULL;
}

struct error *labels_add(struct labels *labels, char *text)
{
	char *rest = text;
	const char *key = parse_trim(strsep(&rest, "="));
	const char *value = rest ? parse_trim(rest) : "";
	if (!*value)
		return error_advise(error_new("'%s' has no value", key),
				    "write KEY=VALUE, as in region=eu");
	TRY(check_key(key));
	if (strlen(key) > MAX_KEY_SIZE || strlen(value) > MAX_VALUE_SIZE)
		return error_new("a name may have %d bytes, and a value %d", MAX_KEY_SIZE,
				 MAX_VALUE_SIZE);
	CLEANUP(freep) char *printable = text_printable(value);
	if (strcmp(printable, value) != 0)
		return error_new("the value of %s is not printable UTF-8", key);
	const char *earlier = labels_find(labels, key);
	if (earlier && strcmp(earlier, value) != 0)
		return error_advise(error_new("%s is both '%s' and '%s'", key, earlier, value),
				    "give it once");
	if (!earlier)
		VECTOR_PUSH(&labels->list, (struct profile_label){ key, value });
	return NULL;
}
