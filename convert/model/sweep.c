#include "convert/model/sweep.h"

/* The kernel samples a process for a while after its exit record. */
#define AFTER_EXIT NS_PER_S
/* A program that ran lately may well run again, and its symbols take time to read. */
#define IDLE_TIME (30 * NS_PER_S)

struct places {
	VECTOR(struct location) list;
};

/* The names of generated code go with the frame, as the code may be gone before the wait ends. */
static void save_frames(struct model *model, struct names *names, const struct kept_stacks *kept,
			struct places *places, uint64_t now)
{
	struct given given;
	given_init(&given);
	VECTOR_FOR_EACH (stack, &kept->list) {
		VECTOR_FOR_EACH (frame, &(*stack)->frames) {
			struct location place = model_location(model, frame->location);
			if (place.binary->kind == BINARY_ANONYMOUS)
				place = names_give(names, frame->location, &given);
			place.binary->needed_at = now;
			VECTOR_PUSH(&places->list, place);
		}
		if ((*stack)->truncated_in)
			model->binaries.list.items[(*stack)->truncated_in->index]->needed_at = now;
	}
	given_deinit(&model->given);
	model->given = given;
}

static void restore_frames(struct model *model, const struct kept_stacks *kept,
			   const struct places *places)
{
	size_t next = 0;
	VECTOR_FOR_EACH (stack, &kept->list) {
		for (size_t i = 0; i < (*stack)->frames.count && next < places->list.count; i++) {
			const struct location place = places->list.items[next++];
			place.binary->is_hit = true;
			(*stack)->frames.items[i].location = model_location_id(model, place);
		}
	}
}

static void keep_mapped(const struct range_map *maps, uint64_t now)
{
	RANGE_MAP_FOR_EACH (range, maps)
		((struct binary *)range->owner)->needed_at = now;
}

/* A process that has lost its pid to another is known only to its threads. */
static void sweep_processes(struct model *model, uint64_t now)
{
	CLEANUP(table_deinit) struct table seen;
	table_init(&seen, 0);
	for (uint32_t i = 0; i < model->tasks.threads.count; i++) {
		struct thread *thread = table_pointer_at(&model->tasks.threads, i);
		struct process *process = thread->process;
		struct process_state *state = process_state(process);
		thread->tag = 0;
		if (!table_insert(&seen, key_number((uintptr_t)process)))
			continue;
		if (process->has_ended && state->ended_at + AFTER_EXIT < now) {
			range_map_clear(&process->maps);
			*state = (struct process_state){ .ended_at = state->ended_at };
		}
		keep_mapped(&process->maps, now);
		if (state->jit)
			state->jit->is_kept = true;
	}
	jits_sweep(&model->jits);
}

void model_sweep(struct model *model, struct names *names, const struct kept_stacks *kept,
		 uint64_t now)
{
	struct places places = { 0 };
	save_frames(model, names, kept, &places, now);
	const bool with_lines = names->with_lines;
	names_deinit(names);
	names_init(names, model, with_lines);
	table_deinit(&model->locations);
	table_init(&model->locations, 0);

	sweep_processes(model, now);
	keep_mapped(&model->kernel_maps, now);
	model->kernel->needed_at = model->unknown->needed_at = now;
	VECTOR_FOR_EACH (binary, &model->binaries.list) {
		if ((*binary)->is_hit)
			(*binary)->needed_at = now;
		(*binary)->is_hit = false;
		(*binary)->whole_location = 0;
	}
	binaries_sweep(&model->binaries, now - MIN(now - 1, IDLE_TIME));
	catalog_trim(model->finder.catalog);
	catalog_forget_fileless(model->finder.catalog);

	restore_frames(model, kept, &places);
	VECTOR_FREE(&places.list);
}
