/*
 * layout: where one build of CPython keeps what we read. Only 64-bit, little-endian builds.
 * tests/live/test_python.py compares each layout with that version's own headers.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_LAYOUT_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_LAYOUT_H

#include "libutil/base.h"

/* Of the start of _PyRuntime: enough for any version's _Py_DebugOffsets. */
#define PUBLISHED_SIZE KIB
/* No field of a frame, a code object or a string lies further in. */
#define MAX_OBJECT_SIZE 512

/* Each is the offset of a member, unless it says otherwise. */
#define PYTHON_FIELDS(FIELD)                                                                     \
	FIELD(runtime_interpreters)                                                              \
	FIELD(interpreter_next)                                                                  \
	FIELD(interpreter_threads)                                                               \
	FIELD(thread_next)                                                                       \
	FIELD(thread_pthread)                                                                    \
	FIELD(thread_tid)   /* From 3.11. */                                                     \
	FIELD(thread_frame) /* In 3.11 and 3.12, it leads to a _PyCFrame. */                     \
	FIELD(cframe_frame)                                                                      \
	FIELD(cframe_previous)                                                                   \
	FIELD(frame_previous)                                                                    \
	FIELD(frame_code)                                                                        \
	FIELD(frame_instruction)                                                                 \
	FIELD(frame_owner) /* From 3.12. */                                                      \
	FIELD(entry_owner) /* The least owner of a frame that only marks an evaluator's call. */ \
	FIELD(frame_copy)  /* Free-threaded, from 3.14: threads run copies of the bytecode. */   \
	FIELD(code_copies)                                                                       \
	FIELD(copies_items)                                                                      \
	FIELD(code_name)                                                                         \
	FIELD(code_file)                                                                         \
	FIELD(code_first_line)                                                                   \
	FIELD(code_lines)                                                                        \
	FIELD(code_size) /* From 3.11, the bytecode follows. */                                  \
	FIELD(object_type)                                                                       \
	FIELD(type_name)                                                                         \
	FIELD(bytes_size)                                                                        \
	FIELD(bytes_data)                                                                        \
	FIELD(text_length)                                                                       \
	FIELD(text_state)                                                                        \
	FIELD(text_kind_bit) /* Of the state: 3 bits of kind, then "compact" and "ascii". */     \
	FIELD(text_ascii_data)                                                                   \
	FIELD(text_wide_data)                                                                    \
	FIELD(frame_values) /* The rest are for qualname.h, until 3.10. */                       \
	FIELD(frame_locals)                                                                      \
	FIELD(frame_generator)                                                                   \
	FIELD(code_stack_size)                                                                   \
	FIELD(function_code)                                                                     \
	FIELD(function_qualname)                                                                 \
	FIELD(generator_qualname)                                                                \
	FIELD(type_dict)                                                                         \
	FIELD(type_mro)                                                                          \
	FIELD(dict_keys)                                                                         \
	FIELD(tuple_items)

struct python_layout {
	unsigned minor;
#define DECLARE(name) uint32_t name;
	PYTHON_FIELDS(DECLARE)
#undef DECLARE
};

/* `published` is the start of _PyRuntime. False for a version or a build that we do not know. */
bool python_layout_find(unsigned minor, struct span published, struct python_layout *out);

#endif
