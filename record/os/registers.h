/*
 * registers: the user registers that an unwinder needs, in perf's numbering for this CPU.
 */
#ifndef RECORD_OS_REGISTERS_H
#define RECORD_OS_REGISTERS_H

#include <stdint.h>

#if defined(__x86_64__)
#define USER_REGISTERS UINT64_C(0xff01ff) /* ax to sp, ip, r8 to r15 */
#define STACK_POINTER 7
#define INSTRUCTION_POINTER 8
#elif defined(__i386__)
#include <string.h>
#include <sys/utsname.h>

/* On a 64-bit kernel the target may be a 64-bit program. */
static inline uint64_t x86_user_registers(void)
{
	struct utsname system;
	return uname(&system) == 0 && strcmp(system.machine, "x86_64") == 0 ? 0xff01ff : 0x1ff;
}
#define USER_REGISTERS x86_user_registers()
#define STACK_POINTER 7
#define INSTRUCTION_POINTER 8
#elif defined(__aarch64__)
#define USER_REGISTERS UINT64_C(0x1ffffffff) /* x0 to x30, sp, pc */
#define STACK_POINTER 31
#define INSTRUCTION_POINTER 32
#else
#define USER_REGISTERS UINT64_C(0) /* kprof-convert cannot unwind here. */
#define STACK_POINTER 0
#define INSTRUCTION_POINTER 0
#endif

/* Whether kprof-convert can follow generated code for this CPU. */
#if defined(__x86_64__) || defined(__i386__)
#define CONVERTER_READS_CODE 1
#else
#define CONVERTER_READS_CODE 0
#endif

#endif
