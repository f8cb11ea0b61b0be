#include "convert/go/frames.h"

#define LONGEST_PROLOGUE 64
#define MAX_SIBLINGS 8

static enum go_role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum go_role role;
	} special[] = {
		{ "runtime.asyncPreempt", GO_INTERRUPTS },
		{ "runtime.cgocallback", GO_CALLS_BACK },
		{ "runtime.debugCallV2", GO_INTERRUPTS },
		/* The goroutine is parked, and may soon run on another thread. */
		{ "runtime.mcall", GO_OUTERMOST },
		{ "runtime.morestack", GO_DEAD_END },
		{ "runtime.sigpanic", GO_INTERRUPTS },
		{ "runtime.sigtramp", GO_DEAD_END },
	};
	for (size_t i = 0; i < ARRAY_SIZE(special); i++) {
		if (strcmp(function->name, special[i].name) == 0)
			return special[i].role;
	}
	if (function->is_outermost)
		return GO_OUTERMOST;
	return function->moves_sp ? GO_SWITCHES : GO_PLAIN;
}

bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *out)
{
	struct go_function function;
	if (!go_function_at(table, address, &function) ||
	    !go_frame_size(table, &function, address, &out->size))
		return false;
	out->role = (uint8_t)role_of(&function);
	return true;
}

bool go_makes_frame(const struct go_table *table, const struct go_function *function)
{
	uint32_t size = 0;
	for (uint64_t offset = 0; offset < LONGEST_PROLOGUE && !size; offset += 4) {
		if (!go_frame_size(table, function, function->start + offset, &size))
			return false;
	}
	return size;
}

bool go_closure_parent(const struct go_table *table, const struct go_function *closure,
		       struct go_function *out)
{
	const char *suffix = strrchr(closure->name, '.');
	if (!suffix || !starts_with(suffix, ".func"))
		return false;
	const size_t length = (size_t)(suffix - closure->name);
	*out = *closure;
	for (int i = 0; i < MAX_SIBLINGS && go_function_at(table, out->start - 1, out); i++) {
		if (strlen(out->name) == length && memcmp(out->name, closure->name, length) == 0)
			return true;
	}
	return false;
}
