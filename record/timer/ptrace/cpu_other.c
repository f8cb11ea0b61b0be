/* Any other CPU: no thread can be read, so the timer sampler refuses to start. */
#include "record/timer/ptrace/cpu.h"

#if !CPU_IS_SUPPORTED

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool cpu_read(const struct tracee *tracee, struct registers *out)
{
	return false;
}

void cpu_put_registers(struct buffer *out, const struct registers *registers)
{
}

bool cpu_find_call(const struct tracee *tracee, const struct registers *registers,
		   struct system_call *out)
{
	return false;
}

void cpu_restart_call(const struct tracee *tracee, const struct registers *registers,
		      const struct system_call *call)
{
}

void cpu_return(const struct tracee *tracee, const struct registers *registers, uint64_t result)
{
}

uint64_t cpu_execve_number(const struct registers *registers)
{
	return 0;
}

struct span cpu_detour_code(const struct registers *registers)
{
	return (struct span){ 0 };
}

void cpu_put_detour_frame(struct buffer *out, const struct registers *registers, uint64_t base)
{
}

bool cpu_enter_detour(const struct tracee *tracee, const struct registers *registers, uint64_t code,
		      uint64_t frame, const struct system_call *call)
{
	return false;
}

#endif
