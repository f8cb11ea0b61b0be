#include "record/capture/stack_top.h"

#include <elf.h>
#include <unistd.h>

#include "record/os/proc.h"

/* The argument count lies at the top itself, and keeps a copy at the entry from being empty. */
#define KEPT_AT_TOP ((size_t)8)
/* No other stack lies this close above a main thread's. */
#define ABOVE_TOP (64 * KIB)

static size_t trim_at(uint64_t top, uint64_t address, size_t size)
{
	if (!top || address > top + ABOVE_TOP)
		return size;
	return (size_t)MIN(size, address <= top ? top - address + KEPT_AT_TOP : 0);
}

/* The kernel puts these two entries of the auxiliary vector side by side, below all strings. */
static size_t trim_at_auxiliary_vector(struct span bytes)
{
	const uint32_t narrow[] = { AT_PAGESZ, (uint32_t)getpagesize(), AT_CLKTCK,
				    (uint32_t)sysconf(_SC_CLK_TCK) };
	const uint64_t wide[] = { narrow[0], narrow[1], narrow[2], narrow[3] };
	const uint8_t *found = memmem(bytes.data, bytes.size, wide, sizeof(wide));
	if (!found)
		found = memmem(bytes.data, bytes.size, narrow, sizeof(narrow));
	return found ? (size_t)(found - bytes.data) : bytes.size;
}

size_t stack_top_trim(struct stack_top *top, const char *proc, const struct stack_read *stack)
{
	if (!top->address && stack->time > top->read_at) {
		struct proc_stat stat;
		top->address = proc_read_stat(proc, stack->tid, &stat) ? stat.stack_start : 0;
		top->read_at = monotonic_ns();
	}
	size_t size = trim_at(top->address, stack->address, stack->bytes.size);
	/* By the time that we looked, the process may have ended or become another program. */
	if (size == stack->bytes.size && stack->time <= top->read_at) {
		size = trim_at(top->before_exec, stack->address, size);
		size = trim_at_auxiliary_vector((struct span){ stack->bytes.data, size });
	}
	return size;
}
