#include "convert/replay.h"

#include "convert/profile/profile.h"

struct replay {
	struct model *model;
	const struct aggregate *aggregate;
	struct binary **binaries; /* By mapping, plus one. */
	uint32_t *locations;
	struct stack stack;
};

static struct binary *binary_for(struct model *model, const struct aggregate_mapping *mapping)
{
	const char *path = mapping->path;
	if (!*path || strcmp(path, UNKNOWN_NAME) == 0)
		return model->unknown;
	if (starts_with(path, "[kernel.kallsyms"))
		return model->kernel;
	if (strcmp(path, INTERPRETED_NAME) == 0)
		return binaries_named(&model->binaries, BINARY_INTERPRETED, path);
	if (strcmp(path, "[anon]") == 0 || mmap_path_is_anonymous(path))
		return binaries_named(&model->binaries, BINARY_ANONYMOUS, "[anon]");
	if (mapping->start > INT64_MAX && strcmp(path, "[vsyscall]") != 0)
		return binaries_named(&model->binaries,
				      *path == '[' ? BINARY_MODULE : BINARY_GENERATED, path);
	return binaries_mapped(&model->binaries,
			       &(struct mmap_record){ .cpumode = PERF_RECORD_MISC_USER,
						      .start = mapping->start,
						      .length = mapping->length,
						      .offset = mapping->offset,
						      .mark.build_id = mapping->build_id,
						      .path = path },
			       0);
}

static const char *name_at(const struct aggregate *aggregate, const struct aggregate_location *at)
{
	return at->frame_count ?
		       aggregate->frames.items[at->first_frame + at->frame_count - 1].name :
		       UNKNOWN_NAME;
}

/* As we call code that has no name: gzip+0x4a30. */
static bool is_address(const char *name, const struct binary *binary)
{
	const char *file = basename(binary->name);
	return binary->kind == BINARY_FILE && starts_with(name, file) &&
	       starts_with(name + strlen(file), "+0x");
}

static uint32_t intern_location(struct replay *replay, const struct aggregate_location *at)
{
	const struct aggregate *aggregate = replay->aggregate;
	struct location location = { replay->binaries[at->mapping], at->address, 0 };
	if (location.binary->kind == BINARY_FILE) {
		const struct aggregate_mapping *mapping =
			&aggregate->mappings.items[at->mapping - 1];
		location.offset += mapping->offset - mapping->start;
	}
	location.binary->is_hit = true;
	const char *name = name_at(aggregate, at);
	/* The file is sought, by its build id, only for what has no name. */
	if (is_address(name, location.binary)) {
		location_give(&location, &replay->model->given,
			      (struct given_frames){ &(struct given_frame){ .name = name }, 1 });
	} else if (strcmp(name, UNKNOWN_NAME) != 0) {
		location.binary->has_given_names = true;
		location_give(&location, &replay->model->given,
			      (struct given_frames){ aggregate->frames.items + at->first_frame,
						     at->frame_count });
	}
	return model_location_id(replay->model, location);
}

static void build_stack(struct replay *replay, const struct aggregate_stack *from)
{
	const struct aggregate *aggregate = replay->aggregate;
	const uint32_t *steps = aggregate->steps.items;
	struct stack *stack = &replay->stack;
	stack_clear(stack);
	const char *root =
		from->depth ?
			name_at(aggregate,
				&aggregate->locations.items[steps[from->first + from->depth - 1]]) :
			NO_STACK_NAME;
	const bool is_missed = from->depth <= 1 && strcmp(root, NO_STACK_NAME) == 0;
	const bool is_truncated = from->depth > 1 && strcmp(root, TRUNCATED_NAME) == 0;
	stack->truncation = is_missed	 ? TRUNCATION_NO_STACK :
			    is_truncated ? TRUNCATION_EARLIER :
					   TRUNCATION_NONE;
	if (is_missed)
		stack_push(stack, model_whole_binary(replay->model, replay->model->unknown), 0, 0);
	for (size_t i = 0; !is_missed && i < from->depth - is_truncated; i++)
		stack_push(stack, replay->locations[steps[from->first + i]], 0, 0);
}

static void map_all(struct replay *replay)
{
	const struct aggregate *aggregate = replay->aggregate;
	struct model *model = replay->model;
	replay->binaries[0] = model->unknown;
	for (size_t i = 0; i < aggregate->mappings.count; i++) {
		struct binary *binary = binary_for(model, &aggregate->mappings.items[i]);
		if (binary->kind != BINARY_FILE)
			binary->mark.build_id = aggregate->mappings.items[i].build_id;
		replay->binaries[i + 1] = binary;
	}
	for (size_t i = 0; i < aggregate->locations.count; i++)
		replay->locations[i] = intern_location(replay, &aggregate->locations.items[i]);
}

void replay_aggregate(struct model *model,
		      void (*take)(void *context, const struct resolved *sample), void *context)
{
	const struct aggregate *aggregate = &model->recording->aggregate;
	CLEANUP(freep)
	struct binary **binaries =
		must_calloc(aggregate->mappings.count + 1, sizeof(struct binary *));
	CLEANUP(freep) uint32_t *locations =
		must_calloc(aggregate->locations.count, sizeof(uint32_t));
	struct replay replay = { model, aggregate, binaries, locations, { .kernel_count = 0 } };
	map_all(&replay);
	/* Without a record, it would be taken for a wait that has a time. */
	static const struct record no_record = { .type = PERF_RECORD_SAMPLE };
	VECTOR_FOR_EACH (sample, &aggregate->samples) {
		const struct aggregate_stack *from = &aggregate->stacks.items[sample->stack];
		build_stack(&replay, from);
		const struct location leaf =
			model_location(model, replay.stack.frames.items[0].location);
		take(context,
		     &(struct resolved){
			     .event = model->recording->events.list.items[sample->event],
			     .record = &no_record,
			     .sample = { .where = { .pid = from->pid,
						    .tid = from->tid,
						    .cpu = NO_CPU },
					 .period = sample->period },
			     .count = sample->count,
			     .cpumode = binary_is_in_kernel(leaf.binary) ? PERF_RECORD_MISC_KERNEL :
									   PERF_RECORD_MISC_USER,
			     .thread = tasks_comm(&model->tasks,
						  &(struct comm_record){ from->pid, from->tid,
									 false, from->comm }),
			     .location = leaf,
			     .stack = aggregate->has_callers || replay.stack.truncation ?
					      &replay.stack :
					      NULL,
		     });
	}
	stack_deinit(&replay.stack);
}
