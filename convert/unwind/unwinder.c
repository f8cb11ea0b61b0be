#include "convert/unwind/unwinder.h"

#include "convert/unwind/go_chain.h"
#include "convert/unwind/go_step.h"
#include "convert/unwind/heuristic.h"
#include "convert/unwind/precise_leaf.h"
#include "convert/unwind/red_zone.h"

/* More than the largest stack copy can hold, so only a loop in made-up rules reaches it. */
#define MAX_FRAMES 20000
#define DEFAULT_KERNEL_DEPTH 127

struct walk {
	struct unwinder *unwinder;
	struct process *process;
	uint64_t time;
	struct stack *stack;
};

void unwinder_init(struct unwinder *unwinder, struct model *model)
{
	memset(unwinder, 0, sizeof(*unwinder));
	rules_init(&unwinder->rules, model);
	chain_judge_init(&unwinder->judge, &unwinder->rules);
}

void unwinder_deinit(struct unwinder *unwinder)
{
	chain_judge_deinit(&unwinder->judge);
	rules_deinit(&unwinder->rules);
	sites_deinit(&unwinder->sites);
}

static const struct arch *arch_of(struct unwinder *unwinder, uint64_t abi)
{
	if (!unwinder->has_sought_machine) {
		const char *machine = unwinder->rules.model->recording->host.arch;
		for (size_t i = 0; i < ARRAY_SIZE(unwinder->by_abi); i++)
			unwinder->by_abi[i] = arch_find(machine, i);
		unwinder->has_sought_machine = true;
	}
	return abi < ARRAY_SIZE(unwinder->by_abi) ? unwinder->by_abi[abi] : NULL;
}

bool unwinder_knows_machine(struct unwinder *unwinder)
{
	return arch_of(unwinder, PERF_SAMPLE_REGS_ABI_64);
}

static bool is_unwound(struct unwinder *unwinder, const struct event *event)
{
	const uint64_t needed = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	return (event->attr.sample_type & needed) == needed && unwinder_knows_machine(unwinder);
}

static struct location locate(const struct walk *walk, uint16_t cpumode, uint64_t address)
{
	return model_locate(walk->unwinder->rules.model, walk->process, cpumode, address,
			    walk->time);
}

static void add_frame(const struct walk *walk, struct location location, uint64_t address,
		      uint64_t sp)
{
	stack_push(walk->stack, model_location_id(walk->unwinder->rules.model, location), address,
		   sp);
}

static const struct site *fill_site(const struct walk *walk, const struct arch *arch,
				    uint64_t address, struct site *site)
{
	struct rules *rules = &walk->unwinder->rules;
	const uint64_t layout = process_state(walk->process)->layout;
	const struct location location = locate(walk, PERF_RECORD_MISC_USER, address);
	if (location.binary->kind == BINARY_UNKNOWN)
		return NULL;
	const uint32_t id = model_location_id(rules->model, location);
	/* What generated code is depends on the time as well. */
	*site = (struct site){ .address = address,
			       .layout = location.binary->kind == BINARY_ANONYMOUS ? 0 : layout,
			       .location = id };
	const uint32_t rule = rules_seek(rules, arch, id);
	site_set_rule(site, arch, rule, rules_get(rules, rule));
	return site;
}

/* NULL if no mapping holds the address. Valid until the next call. */
static inline const struct site *find_site(const struct walk *walk, const struct arch *arch,
					   uint64_t address)
{
	const uint64_t layout = process_state(walk->process)->layout;
	struct site *site = sites_place(&walk->unwinder->sites, address);
	return site_is(site, address, layout) ? site : fill_site(walk, arch, address, site);
}

/* No call made this return address: it is the first byte of its function. */
static void name_exactly(const struct walk *walk, uint64_t address)
{
	const uint64_t sp = walk->stack->frames.items[--walk->stack->frames.count].sp;
	add_frame(walk, locate(walk, PERF_RECORD_MISC_USER, address), address, sp);
}

static struct code_view view_of(const struct walk *walk, uint64_t signature_bits)
{
	return (struct code_view){ &walk->unwinder->rules, walk->process, walk->time,
				   signature_bits };
}

static enum truncation step_general(const struct code_view *view, const struct rule *rule,
				    struct frame_state *state)
{
	const struct frame_state callee = *state;
	const enum truncation truncation = rule_apply(rule, state);
	uint64_t cfa;
	if (truncation != TRUNCATION_RED_ZONE || !red_zone_find_cfa(view, &callee, &cfa))
		return truncation;
	*state = callee;
	return rule_apply_at(rule, state, cfa);
}

/* After a step from `pc` that took the fp to be popped. True if it is lost instead. */
static bool check_popped_fp(const struct walk *walk, struct frame_state *state, uint64_t pc)
{
	const struct code_view view = view_of(walk, state->signature_bits);
	const bool is_lost = red_zone_holds_fp(&view, state->arch, pc, state->fp_depth);
	if (is_lost)
		frame_forget(state, state->arch->fp);
	state->fp_depth = 0;
	return is_lost;
}

/* For any rule but a plain one. */
static enum truncation step_rarely(const struct walk *walk, struct frame_state *state,
				   uint32_t number, bool *reached_entry)
{
	struct rules *rules = &walk->unwinder->rules;
	const uint64_t pc = state->registers[state->arch->pc];
	/* A signal return's rule often covers the byte before it too, but not in every vdso. */
	if (rules_get(rules, number)->kind == RULE_NO_UNWIND_INFO && state->is_return) {
		const struct site *exact = find_site(walk, state->arch, pc);
		if (exact && rules_get(rules, exact->rule)->kind == RULE_SIGNAL)
			number = exact->rule;
	}
	const enum rule_kind kind = rules_get(rules, number)->kind;
	const struct code_view view = view_of(walk, state->signature_bits);
	struct heuristic_step step = { &view, kind == RULE_ENTRY, kind == RULE_SIGNAL };
	enum truncation truncation =
		kind == RULE_NO_BINARY ? TRUNCATION_NO_BINARY : TRUNCATION_NONE;
	if (kind == RULE_GENERAL || kind == RULE_SIGNAL)
		truncation = step_general(&view, rules_get(rules, number), state);
	else if (kind == RULE_GO)
		truncation = go_step(&view, rules_get(rules, number)->go, walk->stack, state);
	else if (kind == RULE_NO_UNWIND_INFO)
		truncation = heuristic_step(&step, state);
	if (step.is_planted)
		name_exactly(walk, pc);
	*reached_entry = step.reached_entry;
	return truncation;
}

/* `other_fp` gets the frame pointer that leads on to a goroutine's stack, if the walk ends at one.
 */
static enum truncation walk_once(const struct walk *walk, struct frame_state state,
				 uint64_t *other_fp)
{
	bool has_lost_fp = false;
	const uint64_t layout = process_state(walk->process)->layout;
	struct stack *stack = walk->stack;
	for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
		const size_t before = stack->frames.count;
		sites_walk_plain(&walk->unwinder->sites, layout, &state, stack,
				 before + (MAX_FRAMES - 1 - depth));
		depth += stack->frames.count - before;
		const uint64_t address = state.registers[state.arch->pc] - state.is_return;
		const uint64_t sp = state.registers[state.arch->sp];
		const struct site *site = find_site(walk, state.arch, address);
		/* A return address that leads nowhere is more likely no address at all. */
		if (!site && !depth)
			add_frame(walk, locate(walk, PERF_RECORD_MISC_USER, address), address, sp);
		if (!site)
			return TRUNCATION_NO_MAPPING;
		stack_push(stack, site->location, address, sp);
		const struct rule *rule = rules_get(&walk->unwinder->rules, site->rule);
		bool reached_entry = false;
		const enum truncation truncation =
			rule->kind == RULE_OFFSETS ?
				rule_apply(rule, &state) :
				step_rarely(walk, &state, site->rule, &reached_entry);
		if (truncation == TRUNCATION_REGISTER && has_lost_fp && state.tracks_all)
			return TRUNCATION_RED_ZONE;
		if (truncation == TRUNCATION_GO_STACK && frame_knows(&state, state.arch->fp))
			*other_fp = state.registers[state.arch->fp];
		if (truncation || reached_entry)
			return truncation;
		if (state.fp_depth)
			has_lost_fp |= check_popped_fp(walk, &state, address);
	}
	return TRUNCATION_BAD_RULE;
}

/*
 * A signature takes the bits above the kernel's address size, which no recording states. But the
 * stack and the libraries lie at the top of the address space, and no code lies above them.
 */
static uint64_t find_signature_bits(const struct walk *walk, const struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const uint64_t in_use = state->registers[arch->sp] | state->registers[arch->pc];
	uint64_t bits = 0;
	for (const uint8_t *size = arch->address_sizes; size && *size; size++) {
		const uint64_t end = UINT64_C(1) << *size;
		if (bits && (in_use >= end || range_map_next(&walk->process->maps, end)))
			break;
		bits = -end;
	}
	return bits;
}

static enum truncation walk_frames(const struct walk *walk, struct frame_state *state,
				   uint64_t *other_fp)
{
	struct stack *stack = walk->stack;
	const size_t before = stack->frames.count;
	sites_prepare(&walk->unwinder->sites);
	state->signature_bits = find_signature_bits(walk, state);
	enum truncation truncation = walk_once(walk, *state, other_fp);
	if (truncation == TRUNCATION_REGISTER) {
		stack->frames.count = before;
		state->tracks_all = true;
		truncation = walk_once(walk, *state, other_fp);
	}
	const uint32_t last = stack->frames.items[stack->frames.count - 1].location;
	stack->truncated_in = model_location(walk->unwinder->rules.model, last).binary;
	return truncation;
}

/* The kernel copies until the field is full, or a page is not there. */
static enum truncation why_copy_ends(const struct resolved *sample, uint64_t sp)
{
	const struct sample_tail *tail = sample->tail;
	if (!tail->stack_room)
		return TRUNCATION_DROPPED;
	const size_t others = sample->record->size - (size_t)tail->stack_room;
	const size_t room = MIN(sample->event->attr.sample_stack_user, RECORD_MAX_SIZE - others);
	if (tail->stack.size + 2 * sizeof(uint64_t) > room)
		return TRUNCATION_COPY_FULL;
	if (!tail->stack.size && sample->thread->exit_number)
		return TRUNCATION_NO_MEMORY;
	/* Anywhere else, it was trimmed at the start of the stack, and nothing true lies beyond. */
	const bool at_page = (sp + tail->stack.size) % SMALLEST_PAGE == 0;
	return at_page || !tail->stack.size ? TRUNCATION_PAGE_ABSENT : TRUNCATION_BAD_RULE;
}

static enum truncation walk_copy(const struct walk *walk, const struct resolved *sample)
{
	const struct register_copy *registers = &sample->tail->user_registers;
	struct frame_state state = { .arch = arch_of(walk->unwinder, registers->abi),
				     .copy = sample->tail->stack };
	if (!state.arch)
		return TRUNCATION_NO_USER_PART;
	size_t index = 0;
	for (uint64_t mask = sample->event->attr.sample_regs_user; mask;
	     mask &= mask - 1, index++) {
		const int number = __builtin_ctzll(mask);
		if (number < state.arch->perf_count && state.arch->from_perf[number] != NO_REGISTER)
			frame_set(&state, state.arch->from_perf[number],
				  span_u64(registers->values, index));
	}
	if (!frame_knows(&state, state.arch->pc) || !frame_knows(&state, state.arch->sp))
		return TRUNCATION_REGISTER;
	/* The kernel's own workers in a process, such as io_uring's, never run user code. */
	if (!state.registers[state.arch->pc] && !state.registers[state.arch->sp] &&
	    walk->stack->kernel_count)
		return TRUNCATION_NONE;
	state.copy_start = state.registers[state.arch->sp];
	state.copy_end = why_copy_ends(sample, state.copy_start);
	const size_t kernel_count = walk->stack->frames.count;
	uint64_t other_fp = 0;
	const enum truncation truncation = walk_frames(walk, &state, &other_fp);
	const struct code_view view = view_of(walk, state.signature_bits);
	const size_t last = walk->stack->frames.count - 1;
	if (other_fp &&
	    go_chain_append(&view, &state, other_fp, sample->tail->callchain, walk->stack))
		return chain_judge_from(&walk->unwinder->judge, &view, walk->stack, last);
	/* Without its table, nothing shows where Go moves to its system stack. */
	const struct build *build = walk->stack->truncated_in->build;
	if ((truncation == TRUNCATION_NO_MAPPING || truncation == TRUNCATION_NO_UNWIND_INFO) &&
	    build && !build->go_table && image_is_go(build->image))
		return TRUNCATION_OTHER_STACK;
	/* Inside exec, the registers are still those of the program that is gone. */
	const bool has_no_frame = walk->stack->frames.count == kernel_count + 1 && kernel_count;
	return truncation == TRUNCATION_NO_MAPPING && has_no_frame &&
			       !walk->unwinder->rules.model->tasks.gap_count ?
		       TRUNCATION_NO_MEMORY :
		       truncation;
}

static uint16_t mode_of_marker(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_USER:
	case CONTEXT_USER_DEFERRED:
		return PERF_RECORD_MISC_USER;
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

/* Returns how many addresses the kernel gave. */
static size_t add_callchain(const struct walk *walk, const struct resolved *sample, bool with_user)
{
	const struct span chain = sample->tail->callchain;
	struct stack *stack = walk->stack;
	uint16_t mode = sample->cpumode;
	bool is_return = false;
	size_t given = 0;
	for (size_t i = 0; i < chain.size / sizeof(uint64_t); i++) {
		const uint64_t entry = span_u64(chain, i);
		if (callchain_is_marker(entry)) {
			/* A sample that --elf moved into user space takes its callers along. */
			mode = !i && sample->cpumode == PERF_RECORD_MISC_USER ?
				       sample->cpumode :
				       mode_of_marker(entry);
			is_return = false;
			i += entry == CONTEXT_USER_DEFERRED;
			continue;
		}
		const bool is_user = mode == PERF_RECORD_MISC_USER;
		if (is_user && !with_user)
			break;
		given++;
		const uint64_t address = entry - is_return;
		const struct location location = locate(walk, mode, address);
		/* From the first word that is no code on, the kernel followed garbage. */
		if (is_user && is_return && location.binary->kind == BINARY_UNKNOWN)
			break;
		add_frame(walk, location, address, 0);
		/* In our own perf.data, Python frames pass for the kernel's. */
		if (!is_user && stack->kernel_count + 1 == stack->frames.count)
			stack->kernel_count++;
		is_return = sample->event->attr.sample_max_stack != CONVERTED_CHAINS;
	}
	return given;
}

/* For a chain that kprof-convert wrote. */
static enum truncation recall_truncation(const struct resolved *sample)
{
	const struct span chain = sample->tail->callchain;
	const size_t count = chain.size / sizeof(uint64_t);
	if (event_is_waits(sample->event) && !sample->sample.ip)
		return TRUNCATION_NO_STACK;
	return count && callchain_is_marker(span_u64(chain, count - 1)) ? TRUNCATION_EARLIER :
									  TRUNCATION_NONE;
}

/* Hardware that reports a precise address may give one that the chain does not start with. */
static void lead_with_ip(const struct walk *walk, const struct resolved *sample)
{
	struct stack *stack = walk->stack;
	if (!(sample->event->attr.sample_type & PERF_SAMPLE_IP) ||
	    (stack->frames.count && stack->frames.items[0].address == sample->sample.ip))
		return;
	const bool in_kernel = sample->cpumode != PERF_RECORD_MISC_USER;
	const uint32_t id = model_location_id(walk->unwinder->rules.model, sample->location);
	const size_t others = stack->frames.count;
	if (!others || in_kernel != (stack->kernel_count > 0)) {
		stack_push(stack, id, 0, 0);
		memmove(stack->frames.items + 1, stack->frames.items,
			others * sizeof(struct stack_frame));
		stack->frames.items[0].sp = 0;
		stack->kernel_count += in_kernel;
	}
	stack->frames.items[0].location = id;
	stack->frames.items[0].address = sample->sample.ip;
}

static void settle_go_stack(const struct walk *walk)
{
	const struct code_view view = view_of(walk, 0);
	if (walk->stack->truncation == TRUNCATION_GO_STACK &&
	    go_ends_in_scheduler(&view, walk->stack))
		walk->stack->truncation = TRUNCATION_NONE;
}

void unwinder_sample(struct unwinder *unwinder, const struct resolved *sample, struct stack *stack)
{
	const struct walk walk = { unwinder, sample->thread->process, sample->sample.where.time,
				   stack };
	const struct perf_event_attr *attr = &sample->event->attr;
	const bool is_guest = cpumode_is_guest(sample->cpumode);
	const bool unwinds = is_unwound(unwinder, sample->event);
	const bool has_copy = unwinds && sample->tail->user_registers.abi;
	stack_clear(stack);
	const size_t given = is_guest ? 0 : add_callchain(&walk, sample, !has_copy);
	const bool at_limit =
		given == (attr->sample_max_stack ? attr->sample_max_stack : DEFAULT_KERNEL_DEPTH);
	if (has_copy && !is_guest)
		stack->truncation = walk_copy(&walk, sample);
	if (has_copy && attr->precise_ip && sample->cpumode == PERF_RECORD_MISC_USER)
		precise_leaf_fit(&unwinder->rules,
				 arch_of(unwinder, sample->tail->user_registers.abi), sample,
				 stack);
	lead_with_ip(&walk, sample);
	if (is_guest) {
		stack->truncation = TRUNCATION_NO_USER_PART;
	} else if (has_copy) {
		if (!stack->truncation && at_limit)
			stack->truncation = TRUNCATION_DEPTH_LIMIT;
	} else if (attr->sample_max_stack == CONVERTED_CHAINS) {
		stack->truncation = recall_truncation(sample);
	} else {
		stack->truncation = chain_judge_stack(&unwinder->judge, sample, stack);
		if (at_limit && stack->truncation != TRUNCATION_GO_STACK &&
		    (stack->truncation || stack->kernel_count == given))
			stack->truncation = TRUNCATION_DEPTH_LIMIT;
	}
	settle_go_stack(&walk);
}

void unwinder_wait(struct unwinder *unwinder, struct process *process,
		   const struct note_record *note, struct stack *stack)
{
	const struct walk walk = { unwinder, process, note->time, stack };
	const struct location at = locate(&walk, PERF_RECORD_MISC_USER, note->ip);
	const struct elf_image *image = finder_image(&unwinder->rules.model->finder, at.binary);
	const struct arch *arch = image ? arch_of_image(image) : arch_of(unwinder, note->abi);
	stack_clear(stack);
	struct frame_state state = { .arch = arch,
				     .copy = note->bytes,
				     .copy_start = note->sp,
				     .copy_end = TRUNCATION_COPY_FULL };
	if (!state.arch) {
		stack->truncation = TRUNCATION_NO_STACK;
		return;
	}
	frame_set(&state, state.arch->sp, note->sp);
	frame_set(&state, state.arch->pc, note->ip);
	uint64_t other_fp;
	stack->truncation = walk_frames(&walk, &state, &other_fp);
	settle_go_stack(&walk);
}
