/*
 * runtimes: all the runtimes of a run, told of each thing together.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_RUNTIMES_H
#define RECORD_CAPTURE_RUNTIMES_RUNTIMES_H

#include "libutil/perf/tasks.h"
#include "record/capture/runtimes/runtime.h"

struct runtimes {
	struct runtime_host host;
	VECTOR(struct runtime *) list;
};

void runtimes_init(struct runtimes *runtimes, struct runtime_host host);
/* For one that its creator has more to do with. */
void runtimes_add(struct runtimes *runtimes, struct runtime *runtime);
void runtimes_deinit(struct runtimes *runtimes);

void runtimes_mapped(const struct runtimes *runtimes, const struct mapped_code *code);
void runtimes_forked(struct runtimes *runtimes, uint32_t parent_pid, uint32_t pid, uint64_t time);
void runtimes_ended(const struct runtimes *runtimes, uint32_t pid);
void runtimes_sampled(const struct runtimes *runtimes, const struct sample_id *where, uint64_t ip);
void runtimes_poll(const struct runtimes *runtimes);
uint64_t runtimes_polled_until(const struct runtimes *runtimes);
/* Forgets the asked pids that are no longer among the tasks, once there are many. */
void runtimes_sweep(struct runtimes *runtimes, const struct tasks *tasks);

#endif
