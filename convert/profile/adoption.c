#include "convert/profile/adoption.h"

void adoption_init(struct adoption *adoption, struct profile *sum, struct profile *input,
		   struct names *names)
{
	const struct model *model = input->model;
	*adoption = (struct adoption){
		.sum = sum,
		.input = input,
		.names = names,
		.events = must_calloc(model->recording->events.list.count, sizeof(uint32_t)),
		.shift = sum->needs.origin - input->needs.origin,
		.locations = must_calloc(model->locations.count, sizeof(uint32_t)),
		.frames = must_calloc(input->tree.frames.count, sizeof(uint32_t)),
	};
	adoption->frames[STACK_ROOT] = STACK_ROOT + 1;
	table_init(&adoption->binaries, sizeof(struct binary *));
}

void adoption_deinit(struct adoption *adoption)
{
	free(adoption->events);
	free(adoption->locations);
	free(adoption->frames);
	VECTOR_FREE(&adoption->unknown_frames);
	table_deinit(&adoption->binaries);
}

/* Two files are one if they are known to be the same build, or if nothing is known of either. */
static struct binary *find_file(struct binaries *sum, const struct binary *binary,
				const struct build_id *id, const struct build *build)
{
	struct key key = key_bytes(id->bytes, id->size, id->size ? 0 : (uintptr_t)build);
	const struct binary *rival = binaries_settled(sum, binary->name, key);
	if (build && rival->build &&
	    fingerprints_conflict(&rival->build->image->fingerprint, &build->image->fingerprint))
		key = key_bytes(&build->image->fingerprint, sizeof(struct fingerprint), key.low);
	return binaries_settled(sum, binary->name, key);
}

static struct binary *adopt_file(struct adoption *adoption, struct binary *binary)
{
	struct build *build = adoption->input->needs.addresses && !binary->has_given_names ?
				      names_build_of(adoption->names, binary) :
				      NULL;
	const struct build_id *id = model_build_id(adoption->input->model, binary);
	struct binary *copy = find_file(&adoption->sum->model->binaries, binary, id, build);
	copy->mark.build_id = *id;
	if (!copy->build && binary->state != FILE_NOT_SOUGHT) {
		copy->state = binary->state;
		copy->errnum = binary->errnum;
		copy->build = catalog_share(build);
	}
	if (binary->state == FILE_UNVERIFIED)
		copy->state = FILE_UNVERIFIED;
	return copy;
}

/* Hosts differ in their kernels, but nobody wants a row for each. It keeps an id that all share. */
static struct binary *adopt_fileless(struct adoption *adoption, struct binary *binary)
{
	struct binary *copy =
		binaries_named(&adoption->sum->model->binaries, binary->kind, binary->name);
	const struct build_id *id = model_build_id(adoption->input->model, binary);
	if (!copy->is_hit)
		copy->mark.build_id = *id;
	else if (!build_id_matches(id, &copy->mark.build_id))
		copy->mark.build_id = (struct build_id){ 0 };
	return copy;
}

static struct binary *adopt_binary(struct adoption *adoption, uint32_t index)
{
	struct binary **known = table_ensure(&adoption->binaries, key_number(index));
	if (*known)
		return *known;
	struct binary *binary = adoption->input->model->binaries.list.items[index];
	struct binary *copy = binary->kind == BINARY_FILE ? adopt_file(adoption, binary) :
							    adopt_fileless(adoption, binary);
	if (!copy->is_hit)
		copy->first_mapping = binary->first_mapping;
	copy->is_hit = true;
	copy->is_interpreter |= binary->is_interpreter;
	return *known = copy;
}

static uint32_t adopt_location(struct adoption *adoption, uint32_t id)
{
	uint32_t *known = &adoption->locations[id];
	if (*known)
		return *known - 1;
	struct model *sum = adoption->sum->model;
	struct location location = model_location(adoption->input->model, id);
	struct binary *binary = adopt_binary(adoption, location.binary->index);
	if (adoption->input->needs.addresses && location.offset != UINT64_MAX &&
	    (binary->kind != BINARY_FILE || tag_is_given(location.jit_tag)))
		location = names_give(adoption->names, id, &sum->given);
	/* With no name, an address in one run means nothing beside those of another. */
	if (binary->kind != BINARY_FILE && !location.jit_tag)
		location.offset = UINT64_MAX;
	location.binary = binary;
	*known = model_location_id(sum, location) + 1;
	return *known - 1;
}

static uint32_t adopt_frame(struct adoption *adoption, uint32_t frame)
{
	const struct stack_tree *tree = &adoption->input->tree;
	for (; !adoption->frames[frame]; frame = stack_tree_parent(tree, frame))
		VECTOR_PUSH(&adoption->unknown_frames, frame);
	uint32_t adopted = adoption->frames[frame] - 1;
	while (adoption->unknown_frames.count) {
		frame = adoption->unknown_frames.items[--adoption->unknown_frames.count];
		adopted = stack_tree_child(&adoption->sum->tree, adopted,
					   adopt_location(adoption, stack_tree_value(tree, frame)));
		adoption->frames[frame] = adopted + 1;
	}
	return adopted;
}

struct profile_stack adoption_stack(struct adoption *adoption, struct profile_stack stack)
{
	stack.callers = adopt_frame(adoption, stack.callers);
	stack.leaf = adopt_location(adoption, stack.leaf);
	return stack;
}

static void add_tallies(struct adoption *adoption)
{
	struct profile *sum = adoption->sum;
	const struct profile *input = adoption->input;
	for (uint32_t i = 0; i < input->events.count; i++) {
		const struct event_tally *more = &input->events.items[i];
		struct event_tally *tally = profile_tally(sum, adoption->events[i]);
		tally->idle_period = saturating_add(tally->idle_period, more->idle_period);
		tally->throttled += more->throttled;
		tally->lost_records += more->lost_records;
		tally->has_stacks |= more->has_stacks;
		weight_add(&tally->no_stack, more->no_stack);
	}
	for (uint32_t i = 0; i < input->truncations.count; i++) {
		struct truncation_tally more =
			*(const struct truncation_tally *)table_value(&input->truncations, i);
		if (more.blamed)
			more.blamed = adopt_binary(adoption, more.blamed->index);
		profile_add_truncations(sum, more);
	}
	sum->cmdlines.has_any |= input->cmdlines.has_any;
	sum->complete_stacks += input->complete_stacks;
	for (size_t i = 0; i < OUTCOME_COUNT; i++)
		sum->python_stacks[i] += input->python_stacks[i];
}

void adoption_add_profile(struct adoption *adoption)
{
	struct profile *sum = adoption->sum;
	const struct profile *input = adoption->input;
	/* Its intervals were counted from the sum's origin, and began as wide as the sum's. */
	if (profile_bucket_count(input)) {
		profile_extend(sum, input->latest + adoption->shift + 1);
		sum->latest = MAX(sum->latest, input->latest + adoption->shift);
	}
	for (uint32_t i = 0; i < profile_bucket_count(input); i++) {
		struct bucket bucket = profile_bucket(input, i);
		bucket.event = adoption->events[bucket.event];
		bucket.stack = adoption_stack(adoption, bucket.stack);
		if (sum->needs.by == SPLIT_TIME)
			bucket.slot = (uint32_t)(bucket.slot * input->interval / sum->interval);
		if (sum->needs.by == SPLIT_CMDLINE)
			bucket.slot = cmdlines_intern(&sum->cmdlines,
						      cmdlines_text(&input->cmdlines, bucket.slot));
		profile_add_bucket(sum, &bucket);
	}
	add_tallies(adoption);
}
