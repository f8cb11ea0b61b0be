#include "convert/unwind/rules.h"

#include "convert/unwind/expression.h"

/* How long we go on reading a file without checking whether it has been written over. */
#define CHECK_INTERVAL (2 * NS_PER_MS)

void rules_init(struct rules *rules, struct model *model)
{
	*rules = (struct rules){ .model = model };
	model->finder.catalog->pass_count++;
	table_init(&rules->distinct, sizeof(struct rule));
	table_init(&rules->traces, sizeof(struct trace));
	table_init(&rules->prologues, sizeof(struct prologue));
}

void rules_deinit(struct rules *rules)
{
	table_deinit(&rules->distinct);
	table_deinit(&rules->traces);
	table_deinit(&rules->prologues);
	VECTOR_FREE(&rules->by_location);
}

static struct build *resolve_generated(const struct rules *rules, struct location location,
				       uint64_t *address)
{
	const struct jit_symbol *symbol =
		jits_symbol(&rules->model->jits, location.jit_tag, location.offset);
	if (!symbol)
		return NULL;
	*address = location.offset - symbol->start;
	return jit_details_build(symbol->details);
}

/* NULL, with `*kind` set, unless the location is an address in a build that is at hand. */
static struct build *resolve(struct rules *rules, struct location location, uint64_t *address,
			     enum rule_kind *kind)
{
	struct binary *binary = location.binary;
	*kind = RULE_NO_UNWIND_INFO;
	if (binary->kind == BINARY_ANONYMOUS)
		return resolve_generated(rules, location, address);
	if (binary->kind != BINARY_FILE)
		return NULL;
	const uint64_t now = monotonic_ns();
	if (binary->build && now - binary->checked_at > CHECK_INTERVAL) {
		binary->checked_at = now;
		finder_refresh(binary);
	}
	struct build *build = finder_build(&rules->model->finder, binary);
	if (!build)
		*kind = RULE_NO_BINARY;
	return build && elf_image_address(build->image, location.offset, address) ? build : NULL;
}

enum rule_kind rules_kind(struct rules *rules, struct location location)
{
	uint64_t address;
	enum rule_kind kind;
	struct build *build = resolve(rules, location, &address, &kind);
	return build ? rule_cache_kind(build, address) : kind;
}

static uint32_t look_up(struct rules *rules, const struct arch *arch, struct location location)
{
	uint64_t address;
	enum rule_kind kind;
	struct build *build = resolve(rules, location, &address, &kind);
	if (!build) {
		struct rule none;
		memset(&none, 0, sizeof(none));
		none.kind = (uint8_t)kind;
		return rule_intern(&rules->distinct, &none);
	}
	/* One pass asks once for each location. */
	const bool may_recur = rules->model->finder.catalog->pass_count > 1;
	return rule_intern(&rules->distinct, may_recur ? rule_cache_find(build, arch, address) :
							 rule_cache_make(build, arch, address));
}

uint32_t rules_seek(struct rules *rules, const struct arch *arch, uint32_t location)
{
	while (rules->by_location.count <= location)
		VECTOR_PUSH(&rules->by_location, TABLE_NONE);
	uint32_t *number = &rules->by_location.items[location];
	if (*number == TABLE_NONE)
		*number = look_up(rules, arch, model_location(rules->model, location));
	return *number;
}

/* In an epilogue the rule still points at slots that were popped: the register has its value. */
static void keep_popped(struct frame_state *state, unsigned number, uint64_t depth)
{
	if (number == state->arch->fp)
		state->fp_depth = depth;
}

static inline void restore(struct frame_state *state, unsigned number, uint64_t slot, uint64_t sp)
{
	uint64_t value = 0;
	if (slot < sp)
		keep_popped(state, number, sp - slot);
	else if (frame_read(state, slot, &value) == TRUNCATION_NONE)
		frame_set(state, number, value);
	else
		frame_forget(state, number);
}

static enum truncation find_cfa(const struct rule *rule, const struct frame_state *state,
				uint64_t *cfa)
{
	const struct arch *arch = state->arch;
	if (frame_knows(state, rule->cfa_register)) {
		*cfa = state->registers[rule->cfa_register] + (uint64_t)rule->cfa_offset;
		return TRUNCATION_NONE;
	}
	/* After a step by frame pointer the sp may be lost, but the fp points at its own slot. */
	if (rule->cfa_register != arch->sp || !rule->saved[0] || !frame_knows(state, arch->fp))
		return TRUNCATION_REGISTER;
	*cfa = state->registers[arch->fp] - (uint64_t)rule->saved[0];
	return TRUNCATION_NONE;
}

static enum truncation apply_offsets(const struct rule *rule, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const uint64_t sp = state->registers[arch->sp];
	uint64_t cfa, caller = 0;
	enum truncation truncation = find_cfa(rule, state, &cfa);
	if (truncation)
		return truncation;
	/* Only a function that was interrupted can have no frame at all. */
	if (cfa < sp + state->is_return)
		return TRUNCATION_BAD_RULE;
	if (rule->return_offset &&
	    (arch->link == NO_REGISTER || cfa + (uint64_t)rule->return_offset >= sp))
		truncation = frame_read(state, cfa + (uint64_t)rule->return_offset, &caller);
	else if (frame_knows(state, arch->link) && !state->is_return)
		caller = state->registers[arch->link];
	else
		truncation = TRUNCATION_REGISTER;
	if (truncation)
		return truncation;
	if (!state->tracks_all)
		state->known &= UINT64_C(1) << arch->fp;
	for (size_t i = 0; i < (state->tracks_all ? arch->preserved_count : 1U); i++) {
		if (rule->saved[i])
			restore(state, arch->preserved[i], cfa + (uint64_t)rule->saved[i], sp);
	}
	frame_return(state, caller, cfa);
	return TRUNCATION_NONE;
}

enum truncation rule_apply_at(const struct rule *rule, struct frame_state *state, uint64_t cfa)
{
	const struct frame_state callee = *state;
	const struct arch *arch = state->arch;
	const uint64_t sp = callee.registers[arch->sp];
	const int return_column = dwarf_frame_info(rule->frame, NULL, NULL, NULL);
	struct register_rule how;
	struct expression_result result;
	if (return_column >= arch->register_count)
		return TRUNCATION_BAD_RULE;
	frame_set(state, arch->sp, cfa);
	for (int number = 0; number < arch->register_count; number++) {
		if (!ask_register(rule->frame, number, &how) || how.count == 0)
			continue;
		enum truncation truncation =
			expression_evaluate(&callee, cfa, how.ops, how.count, &result);
		if (!truncation && result.is_address && result.value < sp &&
		    number != return_column) {
			keep_popped(state, (unsigned)number, sp - result.value);
			continue;
		}
		if (!truncation && result.is_address)
			truncation = frame_read(&callee, result.value, &result.value);
		if (!truncation)
			frame_set(state, (unsigned)number, result.value);
		else if (number == return_column || number == arch->sp)
			return truncation;
		else
			frame_forget(state, (unsigned)number);
	}
	const uint64_t caller = state->registers[return_column],
		       caller_sp = state->registers[arch->sp];
	if (!frame_knows(state, (uint64_t)return_column))
		return TRUNCATION_REGISTER;
	if (caller_sp == sp && (callee.is_return || caller == callee.registers[arch->pc]))
		return TRUNCATION_BAD_RULE;
	frame_return(state, caller, caller_sp);
	state->is_return = rule->kind != RULE_SIGNAL;
	/* A frame below its callee is on another stack, and the next read says so. */
	if (caller_sp < sp)
		state->copy.size = 0;
	return TRUNCATION_NONE;
}

static enum truncation apply_general(const struct rule *rule, struct frame_state *state)
{
	Dwarf_Op *ops;
	size_t count;
	struct expression_result cfa;
	if (dwarf_frame_cfa(rule->frame, &ops, &count) != 0)
		return TRUNCATION_BAD_RULE;
	const enum truncation truncation = expression_evaluate(state, 0, ops, count, &cfa);
	return truncation ? truncation : rule_apply_at(rule, state, cfa.value);
}

enum truncation rule_apply(const struct rule *rule, struct frame_state *state)
{
	return rule->kind == RULE_OFFSETS ? apply_offsets(rule, state) : apply_general(rule, state);
}
