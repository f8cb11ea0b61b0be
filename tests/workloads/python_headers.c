/* Prints what a CPython's own headers say of the fields that the recorder reads. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s %zu\n", #name, (size_t)(value))
#define FIELD(name, type, member) SHOW(name, offsetof(type, member))

static void show_threads(void)
{
	FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
	FIELD(interpreter_next, PyInterpreterState, next);
	FIELD(thread_next, PyThreadState, next);
	FIELD(thread_pthread, PyThreadState, thread_id);
#if MINOR <= 10
	FIELD(interpreter_threads, PyInterpreterState, tstate_head);
	FIELD(thread_frame, PyThreadState, frame);
#else
	FIELD(interpreter_threads, PyInterpreterState, threads.head);
	FIELD(thread_tid, PyThreadState, native_thread_id);
#endif
#if MINOR == 11 || MINOR == 12
	FIELD(thread_frame, PyThreadState, cframe);
	FIELD(cframe_frame, _PyCFrame, current_frame);
	FIELD(cframe_previous, _PyCFrame, previous);
#elif MINOR >= 13
	FIELD(thread_frame, PyThreadState, current_frame);
#endif
}

static void show_frames(void)
{
#if MINOR <= 10
	FIELD(frame_previous, PyFrameObject, f_back);
	FIELD(frame_code, PyFrameObject, f_code);
	FIELD(frame_instruction, PyFrameObject, f_lasti);
#elif MINOR <= 12
	FIELD(frame_previous, _PyInterpreterFrame, previous);
	FIELD(frame_code, _PyInterpreterFrame, f_code);
	FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
	FIELD(frame_previous, _PyInterpreterFrame, previous);
	FIELD(frame_code, _PyInterpreterFrame, f_executable);
	FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if MINOR >= 12
	FIELD(frame_owner, _PyInterpreterFrame, owner);
#endif
#if MINOR >= 14
	SHOW(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#elif MINOR >= 12
	SHOW(entry_owner, FRAME_OWNED_BY_CSTACK);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
	FIELD(frame_copy, _PyInterpreterFrame, tlbc_index);
	FIELD(code_copies, PyCodeObject, co_tlbc);
	FIELD(copies_items, _PyCodeArray, entries);
#endif
}

static void show_code(void)
{
	FIELD(code_file, PyCodeObject, co_filename);
	FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if MINOR == 9
	FIELD(code_lines, PyCodeObject, co_lnotab);
#else
	FIELD(code_lines, PyCodeObject, co_linetable);
#endif
#if MINOR <= 10
	FIELD(code_name, PyCodeObject, co_name);
	SHOW(code_size, sizeof(PyCodeObject));
#else
	FIELD(code_name, PyCodeObject, co_qualname);
	FIELD(code_size, PyCodeObject, co_code_adaptive);
#endif
}

static void show_objects(void)
{
	FIELD(object_type, PyObject, ob_type);
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(bytes_size, PyVarObject, ob_size);
	FIELD(bytes_data, PyBytesObject, ob_sval);
	FIELD(text_length, PyASCIIObject, length);
	FIELD(text_state, PyASCIIObject, state);
	SHOW(text_ascii_data, sizeof(PyASCIIObject));
	SHOW(text_wide_data, sizeof(PyCompactUnicodeObject));
	/* The recorder takes these three to lie side by side. */
	const PyASCIIObject text = { .state = { .kind = 7, .compact = 1, .ascii = 1 } };
	uint32_t state;
	memcpy(&state, &text.state, sizeof(state));
	SHOW(text_kind_bit, state >> __builtin_ctz(state) == 31 ? __builtin_ctz(state) : 99);
}

static void show_ways_to_qualname(void)
{
#if MINOR <= 10
	FIELD(frame_values, PyFrameObject, f_valuestack);
	FIELD(frame_locals, PyFrameObject, f_localsplus);
	FIELD(frame_generator, PyFrameObject, f_gen);
	FIELD(code_stack_size, PyCodeObject, co_stacksize);
	FIELD(function_code, PyFunctionObject, func_code);
	FIELD(function_qualname, PyFunctionObject, func_qualname);
	FIELD(generator_qualname, PyGenObject, gi_qualname);
	FIELD(type_dict, PyTypeObject, tp_dict);
	FIELD(type_mro, PyTypeObject, tp_mro);
	FIELD(dict_keys, PyDictObject, ma_keys);
	FIELD(tuple_items, PyTupleObject, ob_item);
#endif
}

int main(void)
{
	show_threads();
	show_frames();
	show_code();
	show_objects();
	show_ways_to_qualname();
	return 0;
}
