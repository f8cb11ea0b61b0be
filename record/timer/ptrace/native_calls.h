/*
 * native_calls: sorts the system calls of programs that are built for the recorder's own ABI.
 */
#ifndef RECORD_TIMER_PTRACE_NATIVE_CALLS_H
#define RECORD_TIMER_PTRACE_NATIVE_CALLS_H

#include <sys/syscall.h>

#include "record/timer/ptrace/cpu.h"

static inline enum call_kind native_call_kind(uint64_t number)
{
	static const enum call_kind kinds[] = {
		[SYS_clock_gettime] = CALL_RESCHEDULES,
		[SYS_getrusage] = CALL_RESCHEDULES,
		[SYS_times] = CALL_RESCHEDULES,
		[SYS_sched_yield] = CALL_RESCHEDULES,
		[SYS_close] = CALL_CLOSE,
		[SYS_read] = CALL_READ,
		[SYS_pread64] = CALL_READ,
		[SYS_readv] = CALL_READV,
		[SYS_preadv] = CALL_READV,
		[SYS_preadv2] = CALL_READV,
		[SYS_write] = CALL_WRITE,
		[SYS_writev] = CALL_WRITEV,
		[SYS_recvfrom] = CALL_RECV,
		[SYS_recvmsg] = CALL_RECVMSG,
		[SYS_sendto] = CALL_SEND,
		[SYS_sendmsg] = CALL_SENDMSG,
		[SYS_getrandom] = CALL_GETRANDOM,
		[SYS_sendfile] = CALL_SENDFILE,
		[SYS_copy_file_range] = CALL_COPY_FILE_RANGE,
	};
	return number < ARRAY_SIZE(kinds) ? kinds[number] : CALL_OTHER;
}

#endif
