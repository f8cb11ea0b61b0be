/*
 * jvm_attach: has a running HotSpot JVM write its perf map, as `jcmd PID Compiler.perfmap` does.
 * A JVM starts to listen on SIGQUIT, which would kill another process, or make a JVM that takes no
 * requests print its threads. So the signal goes only to a JVM that says that it will listen.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_JVM_ATTACH_H
#define RECORD_CAPTURE_RUNTIMES_JVM_ATTACH_H

#include "libutil/buffer.h"

struct jvm {
	const char *proc;
	uint32_t pid;
	uint32_t inner_pid;
	int tmp_fd;
	int socket; /* Open while an answer is due. */
	bool is_signalled;
	bool has_trigger; /* The file that tells it what the signal is for. */
	struct buffer answer;
	const char *problem; /* Why the last request failed. */
};

enum jvm_progress { JVM_PENDING, JVM_ANSWERED, JVM_FAILED };

/* False if the process is gone, or out of our reach. */
bool jvm_init(struct jvm *jvm, const char *proc, uint32_t pid);
void jvm_deinit(struct jvm *jvm);

/* Starts a request or takes it further, and waits at most so long. */
enum jvm_progress jvm_request_map(struct jvm *jvm, int wait_ms);

/* True if these contents of an hsperfdata file say that the JVM takes requests. */
bool jvm_counters_allow_attach(struct span counters);

#endif
