#include "record/capture/runtimes/python/qualname.h"

#include "record/capture/runtimes/python/objects.h"

#define POINTER sizeof(uint64_t)
#define MAX_STACK_VALUES 32
#define MAX_BASES 16
#define MAX_CLASS_MEMBERS 1024
/* The function in a method, a cell, a class method, or a property. */
#define FIRST_MEMBER 16
#define PROPERTY_MEMBERS 3

/* A dict's keys from 3.6 to 3.10, which no installed header describes. */
enum { KEYS_SIZE = 8, KEYS_COUNT = 32, KEYS_INDEXES = 40 };
enum { ENTRY_KEY = 8, ENTRY_VALUE = 16, ENTRY_SIZE = 24 };

struct search {
	struct remote *remote;
	const struct python_layout *layout;
	uint64_t code;
};

/* Most of what we follow may be stale, or no pointer at all. */
static uint64_t peek(const struct search *search, uint64_t object, uint64_t offset)
{
	const uint64_t value = object ? remote_u64(search->remote, object + offset) : 0;
	search->remote->has_failed = false;
	return value;
}

/* Each of these returns the qualified name's object, or 0. */

static uint64_t from_function(const struct search *search, uint64_t object)
{
	const bool is_it = peek(search, object, search->layout->function_code) == search->code &&
			   python_is_a(search->remote, object, "function");
	search->remote->has_failed = false;
	return is_it ? peek(search, object, search->layout->function_qualname) : 0;
}

static uint64_t from_callable(const struct search *search, uint64_t object, size_t members)
{
	uint64_t found = from_function(search, object);
	for (size_t i = 0; i < members && !found; i++)
		found = from_function(search, peek(search, object, FIRST_MEMBER + i * POINTER));
	return found;
}

/* A caller in Python keeps what it calls, and the arguments, on its stack. */
static uint64_t from_caller(const struct search *search, uint64_t caller)
{
	const struct python_layout *layout = search->layout;
	const uint64_t values = peek(search, caller, layout->frame_values);
	const uint32_t count = (uint32_t)peek(search, peek(search, caller, layout->frame_code),
					      layout->code_stack_size);
	uint64_t found = 0;
	for (size_t i = 0; i < MIN(count, MAX_STACK_VALUES) && !found; i++)
		found = from_callable(search, peek(search, values, i * POINTER), 1);
	return found;
}

/* Names are interned, so their addresses tell them apart. */
static uint64_t from_class(const struct search *search, uint64_t class)
{
	const struct python_layout *layout = search->layout;
	const uint64_t name = peek(search, search->code, layout->code_name);
	const uint64_t keys =
		peek(search, peek(search, class, layout->type_dict), layout->dict_keys);
	const uint64_t size = peek(search, keys, KEYS_SIZE), count = peek(search, keys, KEYS_COUNT);
	uint64_t entry = keys + KEYS_INDEXES + size * (size > UINT8_MAX ? 2 : 1);
	for (size_t i = 0; i < MIN(count, MAX_CLASS_MEMBERS); i++, entry += ENTRY_SIZE) {
		if (peek(search, entry, ENTRY_KEY) == name)
			return from_callable(search, peek(search, entry, ENTRY_VALUE),
					     PROPERTY_MEMBERS);
	}
	return 0;
}

/* For what C calls, such as __init__ and properties. */
static uint64_t from_self(const struct search *search, uint64_t self)
{
	const struct python_layout *layout = search->layout;
	const uint64_t bases =
		peek(search, peek(search, self, layout->object_type), layout->type_mro);
	const uint64_t count = peek(search, bases, layout->bytes_size);
	uint64_t found = 0;
	/* The last is `object`. */
	for (size_t i = 0; i + 1 < MIN(count, MAX_BASES) && !found; i++)
		found = from_class(search, peek(search, bases, layout->tuple_items + i * POINTER));
	return found;
}

void python_qualify(struct remote *remote, uint64_t frame, struct buffer *name)
{
	const struct python_layout *layout = remote->process.layout;
	struct search search = { remote, layout, 0 };
	search.code = peek(&search, frame, layout->frame_code);
	uint64_t found = peek(&search, peek(&search, frame, layout->frame_generator),
			      layout->generator_qualname);
	if (!found)
		found = from_caller(&search, peek(&search, frame, layout->frame_previous));
	if (!found)
		found = from_self(&search, peek(&search, frame, layout->frame_locals));
	CLEANUP(buffer_deinit) struct buffer qualified = { 0 };
	if (found)
		python_read_text(remote, found, &qualified);
	/* functools.wraps gives a function another's name. */
	CLEANUP(freep) char *ending = must_format(".%s", buffer_text(name));
	if (!remote->has_failed && ends_with(buffer_text(&qualified), ending)) {
		name->size = 0;
		buffer_put_span(name, buffer_span(&qualified));
	}
	remote->has_failed = false;
}
