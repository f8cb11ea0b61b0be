#include "record/capture/runtimes/python/layout.h"

#include "libutil/cursor.h"

#define FIRST_KNOWN 9
#define FIRST_TO_PUBLISH 13

#define PLAIN_OBJECTS                                                                            \
	.thread_next = 8, .object_type = 8, .type_name = 24, .bytes_size = 16, .bytes_data = 32, \
	.text_length = 16, .text_state = 32, .text_kind_bit = 2
#define HEAP_FRAMES                                                                             \
	.runtime_interpreters = 32, .interpreter_threads = 8, .thread_pthread = 176,            \
	.thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_name = 112,           \
	.code_file = 104, .code_first_line = 40, .code_lines = 120, .code_size = 176,           \
	.text_ascii_data = 48, .text_wide_data = 72, .frame_values = 64, .code_stack_size = 32, \
	.type_dict = 264, .type_mro = 344, .dict_keys = 32, .tuple_items = 24
#define CFRAMES                                                                                    \
	.runtime_interpreters = 40, .thread_frame = 56, .frame_instruction = 56, .code_name = 128, \
	.code_file = 112, .code_lines = 136

/* clang-format off */
static const struct python_layout fixed[FIRST_TO_PUBLISH - FIRST_KNOWN] = {
	{ .minor = 9, PLAIN_OBJECTS, HEAP_FRAMES, .frame_instruction = 104, .frame_locals = 360,
	  .frame_generator = 96, .function_code = 16, .function_qualname = 104,
	  .generator_qualname = 56 },
	{ .minor = 10, PLAIN_OBJECTS, HEAP_FRAMES, .frame_instruction = 96, .frame_locals = 352,
	  .frame_generator = 88, .function_code = 48, .function_qualname = 40,
	  .generator_qualname = 48 },
	{ .minor = 11, PLAIN_OBJECTS, CFRAMES, .interpreter_threads = 16, .thread_pthread = 152,
	  .thread_tid = 160, .cframe_frame = 8, .cframe_previous = 16, .frame_previous = 48,
	  .frame_code = 32, .code_first_line = 72, .code_size = 184, .text_ascii_data = 48,
	  .text_wide_data = 72 },
	{ .minor = 12, PLAIN_OBJECTS, CFRAMES, .interpreter_threads = 72, .thread_pthread = 136,
	  .thread_tid = 144, .cframe_previous = 8, .frame_previous = 8, .frame_owner = 70,
	  .entry_owner = 3, .code_first_line = 68, .code_size = 192, .text_ascii_data = 40,
	  .text_wide_data = 56 },
};
/* clang-format on */

#define AT(name) offsetof(struct python_layout, name)

/* Which word of _Py_DebugOffsets holds a field in 3.13, 3.14 and 3.15; 0 for none. */
static const struct {
	size_t field;
	uint8_t words[3];
} published_fields[] = {
	{ AT(runtime_interpreters), { 5, 5, 5 } }, { AT(interpreter_next), { 8, 8, 8 } },
	{ AT(interpreter_threads), { 9, 9, 9 } },  { AT(thread_next), { 21, 24, 24 } },
	{ AT(thread_frame), { 23, 26, 26 } },	   { AT(thread_pthread), { 24, 27, 30 } },
	{ AT(thread_tid), { 25, 28, 31 } },	   { AT(frame_previous), { 29, 32, 40 } },
	{ AT(frame_code), { 30, 33, 41 } },	   { AT(frame_instruction), { 31, 34, 42 } },
	{ AT(frame_owner), { 33, 36, 44 } },	   { AT(frame_copy), { 0, 38, 46 } },
	{ AT(code_file), { 35, 40, 48 } },	   { AT(code_name), { 37, 42, 50 } },
	{ AT(code_lines), { 38, 43, 51 } },	   { AT(code_first_line), { 39, 44, 52 } },
	{ AT(code_size), { 43, 48, 56 } },	   { AT(code_copies), { 0, 49, 57 } },
	{ AT(object_type), { 45, 51, 59 } },	   { AT(type_name), { 47, 53, 61 } },
	{ AT(bytes_size), { 65, 75, 87 } },	   { AT(bytes_data), { 66, 76, 88 } },
	{ AT(text_state), { 68, 78, 90 } },	   { AT(text_length), { 69, 79, 91 } },
	{ AT(text_ascii_data), { 70, 80, 92 } },
};

/* A preview release may order its words otherwise, and then these do not hold. */
static bool is_plausible(const struct python_layout *layout)
{
	const uint32_t header = layout->object_type + 8;
	return layout->bytes_size == header && layout->text_length == header &&
	       layout->type_name == header + 8 && layout->code_name == layout->code_file + 16 &&
	       layout->thread_tid == layout->thread_pthread + 8 &&
	       layout->frame_owner > layout->frame_instruction &&
	       layout->code_size > layout->code_lines && layout->code_size <= MAX_OBJECT_SIZE &&
	       layout->object_type < layout->code_size &&
	       layout->text_ascii_data > layout->text_state && layout->text_state > header &&
	       layout->text_wide_data <= MAX_OBJECT_SIZE;
}

static bool read_published(unsigned minor, struct span published, struct python_layout *out)
{
	struct cursor c = cursor_over(published, false);
	cursor_seek(&c, sizeof(uint64_t)); /* The cookie, which the file itself may lack. */
	const uint64_t version = cursor_u64(&c);
	const bool is_free_threaded = cursor_u64(&c);
	*out = (struct python_layout){ .minor = minor,
				       .entry_owner = 3,
				       .text_kind_bit = is_free_threaded && minor >= 14 ? 8 : 2 };
	for (size_t i = 0; i < ARRAY_SIZE(published_fields); i++) {
		const size_t word = published_fields[i].words[minor - FIRST_TO_PUBLISH];
		cursor_seek(&c, word * sizeof(uint64_t));
		const uint32_t value = word ? (uint32_t)cursor_u64(&c) : 0;
		memcpy((char *)out + published_fields[i].field, &value, sizeof(value));
	}
	out->text_wide_data = out->text_ascii_data + 16;
	out->copies_items = out->code_copies ? 8 : 0;
	return !c.overrun && version >> 16 == 0x300 + minor && is_plausible(out);
}

bool python_layout_find(unsigned minor, struct span published, struct python_layout *out)
{
	if (minor < FIRST_KNOWN || minor >= FIRST_TO_PUBLISH + sizeof(published_fields[0].words))
		return false;
	if (minor >= FIRST_TO_PUBLISH)
		return read_published(minor, published, out);
	*out = fixed[minor - FIRST_KNOWN];
	return true;
}
