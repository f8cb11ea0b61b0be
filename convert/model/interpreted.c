#include "convert/model/interpreted.h"

#include "convert/model/jit.h"

void interpreted_init(struct interpreted *interpreted)
{
	table_init(&interpreted->functions, sizeof(struct interpreted_function));
}

void interpreted_deinit(struct interpreted *interpreted)
{
	for (uint32_t i = 0; i < interpreted->functions.count; i++) {
		const struct interpreted_function *function =
			table_value(&interpreted->functions, i);
		free(function->name);
		free(function->file);
	}
	table_deinit(&interpreted->functions);
}

uint64_t interpreted_offset(struct interpreted *interpreted, const char *name, const char *file)
{
	const uint32_t number = table_intern(&interpreted->functions,
					     key_text(name, file ? key_text(file, 0).low : 0));
	struct interpreted_function *function = table_value(&interpreted->functions, number);
	if (!function->name && file)
		*function = (struct interpreted_function){
			must_format(PYTHON_PREFIX "%s:%s", name, file), must_strdup(file)
		};
	else if (!function->name)
		function->name = must_strdup(name);
	return (uint64_t)number << 32;
}

uint64_t interpreted_take(struct interpreted *interpreted, struct interpreted *old, uint64_t offset)
{
	if (interpreted_number(offset) >= old->functions.count)
		return UINT64_MAX;
	const uint32_t number = table_intern(
		&interpreted->functions, *table_key(&old->functions, interpreted_number(offset)));
	struct interpreted_function *from =
		table_value(&old->functions, interpreted_number(offset));
	if (from->name)
		*(struct interpreted_function *)table_value(&interpreted->functions, number) =
			(struct interpreted_function){ TAKE(from->name), TAKE(from->file) };
	return (uint64_t)number << 32 | interpreted_line(offset);
}

struct interpreted_function interpreted_at(const struct interpreted *interpreted, uint64_t offset)
{
	return interpreted_number(offset) < interpreted->functions.count ?
		       *(struct interpreted_function *)table_value(&interpreted->functions,
								   interpreted_number(offset)) :
		       (struct interpreted_function){ 0 };
}
