#include "record/capture/runtimes/runtimes.h"

static struct runtime *(*const known[])(const struct runtime_host *host) = {
	jvm_create, /* Before perf_map, which reads what a JVM writes at the end. */
	perf_map_create, jitdump_create, v8_logs_create, sampled_code_create,
};

void runtimes_init(struct runtimes *runtimes, struct runtime_host host)
{
	*runtimes = (struct runtimes){ .host = host };
	table_init(&runtimes->host.asked, 0);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		struct runtime *runtime = known[i](&runtimes->host);
		if (runtime)
			VECTOR_PUSH(&runtimes->list, runtime);
	}
}

void runtimes_add(struct runtimes *runtimes, struct runtime *runtime)
{
	VECTOR_PUSH(&runtimes->list, runtime);
}

void runtimes_deinit(struct runtimes *runtimes)
{
	VECTOR_FOR_EACH (runtime, &runtimes->list)
		(*runtime)->destroy(*runtime);
	VECTOR_FREE(&runtimes->list);
	table_deinit(&runtimes->host.asked);
}

void runtimes_mapped(const struct runtimes *runtimes, const struct mapped_code *code)
{
	VECTOR_FOR_EACH (runtime, &runtimes->list)
		(*runtime)->mapped(*runtime, code);
}

void runtimes_forked(struct runtimes *runtimes, uint32_t parent_pid, uint32_t pid, uint64_t time)
{
	struct table *asked = &runtimes->host.asked;
	if (table_find(asked, key_number(parent_pid)))
		table_intern(asked, key_number(pid));
	else
		table_remove(asked, key_number(pid));
	VECTOR_FOR_EACH (runtime, &runtimes->list) {
		if ((*runtime)->forked)
			(*runtime)->forked(*runtime, parent_pid, pid, time);
	}
}

void runtimes_ended(const struct runtimes *runtimes, uint32_t pid)
{
	VECTOR_FOR_EACH (runtime, &runtimes->list)
		(*runtime)->ended(*runtime, pid);
}

void runtimes_sampled(const struct runtimes *runtimes, const struct sample_id *where, uint64_t ip)
{
	VECTOR_FOR_EACH (runtime, &runtimes->list) {
		if ((*runtime)->sampled)
			(*runtime)->sampled(*runtime, where, ip);
	}
}

void runtimes_poll(const struct runtimes *runtimes)
{
	VECTOR_FOR_EACH (runtime, &runtimes->list) {
		if ((*runtime)->poll)
			(*runtime)->poll(*runtime);
	}
}

uint64_t runtimes_polled_until(const struct runtimes *runtimes)
{
	uint64_t oldest = UINT64_MAX;
	VECTOR_FOR_EACH (runtime, &runtimes->list) {
		const uint64_t time =
			(*runtime)->poll ? (*runtime)->polled_until(*runtime) : UINT64_MAX;
		oldest = MIN(oldest, time);
	}
	return oldest;
}

void runtimes_sweep(struct runtimes *runtimes, const struct tasks *tasks)
{
	struct table *asked = &runtimes->host.asked;
	if (asked->count <= 2 * TASKS_EXITED_KEPT)
		return;
	for (uint32_t i = asked->count; i--;) {
		const struct key pid = *table_key(asked, i);
		if (!tasks_find_process(tasks, (uint32_t)pid.low))
			table_remove(asked, pid);
	}
}
