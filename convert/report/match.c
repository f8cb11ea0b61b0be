#include "convert/report/match.h"

#include <ctype.h>

/* The binaries of one name. */
struct namesakes {
	struct binary *on[SIDE_COUNT]; /* One from each side that has any. */
	uint32_t partner; /* The index plus one of what it is called on the other side, or 0. */
	uint32_t function_count;
};

char *function_stem(const char *name)
{
	static const char *const marks[] = { ".cold",	  ".constprop", ".isra",  ".llvm",
					     ".lto_priv", ".part",	".__uniq" };
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
			if (dot == name || !starts_with(dot, marks[i]))
				continue;
			/* Only .cold comes with no number; a Go function may be main.part. */
			const char *rest = dot + strlen(marks[i]);
			if (*rest ? *rest == '.' && isdigit((unsigned char)rest[1]) : i == 0)
				return must_strndup(name, (size_t)(dot - name));
		}
	}
	return must_strdup(name);
}

static uint32_t index_of(const struct match *match, const struct binary *binary)
{
	return table_index(&match->binaries, key_text(basename(binary->name), 0));
}

static struct namesakes *binaries_at(const struct match *match, uint32_t index)
{
	return table_value(&match->binaries, index);
}

/* A file that this side has, and the other has under no name so far. */
static bool is_left_over(const struct namesakes *named, enum side side)
{
	return named->on[side] && !named->on[!side] && !named->partner &&
	       named->on[side]->kind == BINARY_FILE;
}

static void pair_up(struct match *match, uint32_t base, uint32_t now)
{
	if (!is_left_over(binaries_at(match, base), SIDE_BASE) ||
	    !is_left_over(binaries_at(match, now), SIDE_NOW))
		return;
	binaries_at(match, base)->partner = now + 1;
	binaries_at(match, now)->partner = base + 1;
}

static void pair_by_build_id(struct match *match, const struct counted *const sides[SIDE_COUNT])
{
	CLEANUP(table_deinit) struct table bases;
	table_init(&bases, sizeof(uint32_t));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < match->binaries.count; i++) {
			if (!is_left_over(binaries_at(match, i), side))
				continue;
			const struct build_id *id = model_build_id(sides[side]->names->model,
								   binaries_at(match, i)->on[side]);
			uint32_t *base = table_ensure(&bases, key_bytes(id->bytes, id->size, 0));
			if (side == SIDE_BASE && id->size)
				*base = i + 1;
			else if (*base)
				pair_up(match, *base - 1, i);
		}
	}
}

/* Two are one if they share more than half of the functions that were seen in either. */
static void pair_by_functions(struct match *match, const struct counted *const sides[SIDE_COUNT])
{
	CLEANUP(table_deinit) struct table bases;
	CLEANUP(table_deinit) struct table shared;
	table_init(&bases, sizeof(uint32_t));
	table_init(&shared, sizeof(uint32_t));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t id = 0; id < sides[side]->names->functions.count; id++) {
			const struct function *function = names_function(sides[side]->names, id);
			const uint32_t index = index_of(match, function->binary);
			if (!function->mangled || !is_left_over(binaries_at(match, index), side))
				continue;
			binaries_at(match, index)->function_count++;
			uint32_t *base = table_ensure(&bases, key_text(function->name, 0));
			if (side == SIDE_BASE)
				*base = index + 1;
			else if (*base)
				++*(uint32_t *)table_ensure(&shared, key_pair(*base - 1, index));
		}
	}
	for (uint32_t i = 0; i < shared.count; i++) {
		const uint32_t base = (uint32_t)table_key(&shared, i)->high,
			       now = (uint32_t)table_key(&shared, i)->low;
		if (*(uint32_t *)table_value(&shared, i) >
		    MIN(binaries_at(match, base)->function_count,
			binaries_at(match, now)->function_count) /
			    2)
			pair_up(match, base, now);
	}
}

/* A stripped program has nothing to go by but that it is the only one. */
static void pair_last_programs(struct match *match)
{
	uint32_t count[SIDE_COUNT] = { 0 }, last[SIDE_COUNT] = { 0 };
	for (uint32_t i = 0; i < match->binaries.count; i++) {
		const struct namesakes *named = binaries_at(match, i);
		const enum side side = named->on[SIDE_NOW] ? SIDE_NOW : SIDE_BASE;
		const char *name = basename(named->on[side]->name);
		if (is_left_over(named, side) && name[0] != '[' && !ends_with(name, ".so") &&
		    !strstr(name, ".so.")) {
			count[side]++;
			last[side] = i;
		}
	}
	if (count[SIDE_BASE] == 1 && count[SIDE_NOW] == 1)
		pair_up(match, last[SIDE_BASE], last[SIDE_NOW]);
}

struct key match_binary(const struct match *match, const struct binary *binary)
{
	const uint32_t index = index_of(match, binary),
		       partner = binaries_at(match, index)->partner;
	return key_number(1 + (partner ? MIN(index, partner - 1) : index));
}

struct key match_name(const struct match *match, const struct binary *binary, const char *function)
{
	/* The functions of a binary that only one side has may have moved to another such. */
	const struct namesakes *named = binaries_at(match, index_of(match, binary));
	const bool by_name_alone = !named->partner &&
				   !(named->on[SIDE_BASE] && named->on[SIDE_NOW]) &&
				   strcmp(function, UNKNOWN_NAME) != 0;
	CLEANUP(freep) char *stem = function_stem(function);
	return key_text(stem, by_name_alone ? 0 : match_binary(match, binary).low);
}

static void name_location(struct names *names, uint32_t location, bool with_inlined)
{
	if (with_inlined)
		names_frames_of(names, location);
	else
		names_function_of(names, location);
}

static void add_side(struct match *match, const struct counted *input, enum side side,
		     bool with_inlined)
{
	const struct profile *profile = input->profile;
	for (uint32_t frame = STACK_ROOT + 1; frame < profile->tree.frames.count; frame++)
		name_location(input->names, stack_tree_value(&profile->tree, frame), with_inlined);
	for (uint32_t i = 0; i < profile_bucket_count(profile); i++)
		name_location(input->names, profile_bucket(profile, i).stack.leaf, with_inlined);
	for (uint32_t id = 0; id < input->names->functions.count; id++) {
		struct binary *binary = names_function(input->names, id)->binary;
		((struct namesakes *)table_ensure(&match->binaries,
						  key_text(basename(binary->name), 0)))
			->on[side] = binary;
	}
}

/* What is known of the functions of one name. */
struct group_facts {
	bool is_on[SIDE_COUNT];
	bool lacks_qualifier;  /* Then that one could be any of the other side's. */
	bool shares_qualifier; /* Else they are addresses or lines that a rebuild has changed. */
};

static void survey(const struct match *match, const struct counted *const sides[SIDE_COUNT],
		   struct table *groups)
{
	CLEANUP(table_deinit) struct table in_base;
	table_init(&in_base, 0);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (uint32_t id = 0; id < sides[side]->names->functions.count; id++) {
			const struct function *function = names_function(sides[side]->names, id);
			const struct key name = match_name(match, function->binary, function->name);
			CLEANUP(freep) char *qualifier = definition_qualifier(function->definition);
			struct group_facts *group = table_ensure(groups, name);
			group->is_on[side] = true;
			if (!qualifier)
				group->lacks_qualifier = true;
			else if (side == SIDE_BASE)
				table_intern(&in_base, key_text(qualifier, name.low));
			else if (table_find(&in_base, key_text(qualifier, name.low)))
				group->shares_qualifier = true;
		}
	}
}

static uint32_t add_function(struct match *match, const struct table *groups,
			     const struct function *function)
{
	const struct key name = match_name(match, function->binary, function->name);
	const struct group_facts *group = table_find(groups, name);
	const bool is_apart =
		!group->lacks_qualifier &&
		(group->shares_qualifier || !group->is_on[SIDE_BASE] || !group->is_on[SIDE_NOW]);
	CLEANUP(freep) char *qualifier =
		is_apart ? definition_qualifier(function->definition) : NULL;
	const uint32_t index =
		table_intern(&match->functions, qualifier ? key_text(qualifier, name.low) : name);
	struct matched_function *matched = table_value(&match->functions, index);
	if (!matched->name)
		*matched = (struct matched_function){ function_stem(function->name),
						      .qualifier = TAKE(qualifier) };
	matched->binary = function->binary->name;
	return index;
}

void match_init(struct match *match, const struct counted *const sides[SIDE_COUNT],
		bool with_inlined)
{
	table_init(&match->binaries, sizeof(struct namesakes));
	table_init(&match->functions, sizeof(struct matched_function));
	for (enum side side = 0; side < SIDE_COUNT; side++)
		add_side(match, sides[side], side, with_inlined);
	pair_by_build_id(match, sides);
	pair_by_functions(match, sides);
	pair_last_programs(match);
	CLEANUP(table_deinit) struct table groups;
	table_init(&groups, sizeof(struct group_facts));
	survey(match, sides, &groups);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct names *names = sides[side]->names;
		match->function_of[side] = must_calloc(names->functions.count, sizeof(uint32_t));
		for (uint32_t id = 0; id < names->functions.count; id++)
			match->function_of[side][id] =
				add_function(match, &groups, names_function(names, id));
	}
}

void match_deinit(struct match *match)
{
	for (uint32_t i = 0; i < match->functions.count; i++) {
		struct matched_function *matched = table_value(&match->functions, i);
		free(matched->name);
		free(matched->qualifier);
	}
	table_deinit(&match->binaries);
	table_deinit(&match->functions);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		free(match->function_of[side]);
}
