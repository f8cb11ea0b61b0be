#include "convert/profile/flat.h"

#define LOOK_AHEAD 32

size_t flat_count(struct profile *profile, const struct record *records, size_t count,
		  uint64_t start_time)
{
	struct model *model = profile->model;
	const struct event *event = model->recording->events.list.items[records->event];
	const struct sample_layout layout = event->layout;
	const uint32_t index = event->index;
	uint64_t newest = start_time;
	const struct record *record = records;
	for (; record < records + count; record++) {
		if (record + LOOK_AHEAD < records + count)
			__builtin_prefetch(record[LOOK_AHEAD].data);
		struct sample sample;
		if (record->type != PERF_RECORD_SAMPLE || record->event != index ||
		    !sample_parse(&layout, record_span(record), &sample) ||
		    sample.where.time < start_time)
			break;
		newest = MAX(newest, sample.where.time);
		struct thread *thread =
			tasks_thread(&model->tasks, sample.where.pid, sample.where.tid);
		const struct location location =
			model_locate(model, thread->process, record_cpumode(record->data),
				     sample.ip, sample.where.time);
		model_count_runtime(model, thread->process);
		profile_add_idle(profile, index, thread, location, sample.period);
		profile_add_leaf(profile, profile_key(profile, index, 0, thread), location,
				 (struct weight){ 1, sample.period });
	}
	profile->latest = MAX(profile->latest, newest - start_time);
	return (size_t)(record - records);
}
