#include "convert/unwind/rules.h"

#include <dwarf.h>

#include "convert/model/debug_info.h"
#include "convert/unwind/expression.h"

/* How long we go on reading a file without looking whether it has been written over. */
#define CHECK_INTERVAL (2 * NS_PER_MS)

struct unwind_info {
	const struct elf_image *image;
	uint64_t checked_at;
	Dwarf_CFI *eh_frame;
	bool debug_frame_sought;
	Dwarf *dwarf; /* Owns `debug_frame`. */
	Dwarf_CFI *debug_frame;
};

void rules_init(struct rules *rules, struct model *model)
{
	*rules = (struct rules){ .model = model };
	table_init(&rules->distinct, sizeof(struct rule));
	table_init(&rules->traces, sizeof(struct trace));
	table_init(&rules->infos, sizeof(struct unwind_info));
}

void rules_deinit(struct rules *rules)
{
	for (uint32_t i = 0; i < rules->distinct.count; i++) {
		const struct rule *rule = table_value(&rules->distinct, i);
		if (rule->kind == RULE_GENERAL || rule->kind == RULE_SIGNAL)
			free(rule->frame);
	}
	for (uint32_t i = 0; i < rules->infos.count; i++) {
		const struct unwind_info *info = table_value(&rules->infos, i);
		if (info->eh_frame)
			dwarf_cfi_end(info->eh_frame);
		dwarf_end(info->dwarf);
	}
	table_deinit(&rules->distinct);
	table_deinit(&rules->traces);
	table_deinit(&rules->infos);
	VECTOR_FREE(&rules->by_location);
}

static bool has_debug_frame(const struct elf_image *image)
{
	return image && (elf_image_section(image, ".debug_frame", NULL) ||
			 elf_image_section(image, ".zdebug_frame", NULL));
}

static void seek_debug_frame(struct rules *rules, struct binary *binary, struct unwind_info *info)
{
	info->debug_frame_sought = true;
	const struct elf_image *image = info->image;
	if (!has_debug_frame(image))
		image = finder_debug_image(&rules->model->finder, binary);
	if (has_debug_frame(image) && (info->dwarf = debug_info_open_dwarf(image)))
		info->debug_frame = dwarf_getcfi(info->dwarf);
}

static struct unwind_info *info_of(struct rules *rules, const struct binary *binary)
{
	struct unwind_info *info =
		table_ensure(&rules->infos, key_number((uintptr_t)binary->image));
	if (!info->image) {
		info->image = binary->image;
		info->eh_frame =
			binary->image->is_debug_only ? NULL : dwarf_getcfi_elf(binary->image->elf);
	}
	return info;
}

/* The caller frees it. NULL if there is no unwind information, or it does not cover the address. */
static Dwarf_Frame *frame_in(Dwarf_CFI *cfi, uint64_t address)
{
	Dwarf_Frame *frame;
	return cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 ? frame : NULL;
}

static Dwarf_CFI *debug_frame_of(struct rules *rules, struct binary *binary)
{
	struct unwind_info *info = info_of(rules, binary);
	if (!info->debug_frame_sought)
		seek_debug_frame(rules, binary, info);
	return info->debug_frame;
}

bool rules_cover(struct rules *rules, struct binary *binary, uint64_t address)
{
	CLEANUP(freep) Dwarf_Frame *frame = frame_in(info_of(rules, binary)->eh_frame, address);
	if (!frame)
		frame = frame_in(debug_frame_of(rules, binary), address);
	return frame;
}

struct register_rule {
	Dwarf_Op room[3];
	Dwarf_Op *ops; /* With no count: NULL is "unchanged", anything else "undefined". */
	size_t count;
};

static bool ask_register(Dwarf_Frame *frame, int number, struct register_rule *out)
{
	return dwarf_frame_register(frame, number, out->room, &out->ops, &out->count) == 0;
}

/* False unless the register is unchanged, or saved at a small offset from the CFA. */
static bool compile_register(Dwarf_Frame *frame, int number, int16_t *offset)
{
	struct register_rule rule;
	*offset = 0;
	if (!ask_register(frame, number, &rule))
		return false;
	if (rule.count == 0)
		return true;
	if (rule.count != 2 || rule.ops[0].atom != DW_OP_call_frame_cfa ||
	    rule.ops[1].atom != DW_OP_plus_uconst)
		return false;
	*offset = (int16_t)rule.ops[1].number;
	return *offset && (uint64_t)*offset == rule.ops[1].number;
}

/* Unless a rule says otherwise, the caller's stack pointer is the CFA. */
static bool has_plain_sp(const struct arch *arch, Dwarf_Frame *frame)
{
	struct register_rule rule;
	return ask_register(frame, arch->sp, &rule) &&
	       (rule.count == 0 || (rule.count == 2 && rule.ops[1].atom == DW_OP_stack_value &&
				    rule.ops[0].atom == DW_OP_call_frame_cfa));
}

static bool compile(const struct arch *arch, Dwarf_Frame *frame, struct rule *rule)
{
	const int return_column = dwarf_frame_info(frame, NULL, NULL, NULL);
	Dwarf_Op *cfa;
	size_t count;
	if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx ||
	    cfa->number >= arch->register_count || (uint64_t)(int32_t)cfa->number2 != cfa->number2)
		return false;
	rule->cfa_register = (uint8_t)cfa->number;
	rule->cfa_offset = (int32_t)cfa->number2;
	bool is_plain = compile_register(frame, return_column, &rule->return_offset) &&
			(rule->return_offset || return_column == arch->link) &&
			has_plain_sp(arch, frame);
	for (size_t i = 0; is_plain && i < arch->preserved_count; i++)
		is_plain = compile_register(frame, arch->preserved[i], &rule->saved[i]);
	return is_plain;
}

static void check_image(struct rules *rules, struct binary *binary)
{
	struct unwind_info *info = table_find(&rules->infos, key_number((uintptr_t)binary->image));
	const uint64_t now = monotonic_ns();
	if (info && now - info->checked_at > CHECK_INTERVAL) {
		info->checked_at = now;
		finder_refresh(binary);
	}
}

/* Gives libdw's frame, which the caller frees, where the location has unwind information. */
static enum rule_kind classify(struct rules *rules, struct location location, Dwarf_Frame **frame)
{
	if (location.binary->kind != BINARY_FILE)
		return RULE_NO_UNWIND_INFO;
	check_image(rules, location.binary);
	const struct elf_image *image = finder_image(&rules->model->finder, location.binary);
	uint64_t address;
	if (!image)
		return RULE_NO_BINARY;
	if (!elf_image_address(image, location.offset, &address))
		return RULE_NO_UNWIND_INFO;
	*frame = frame_in(info_of(rules, location.binary)->eh_frame, address);
	if (!*frame) {
		/* Go's and musl's entries have at most a .debug_frame, which does not mark them. */
		const struct arch *arch = arch_of_image(image);
		if (arch && arch->shape_at(image, address + 1, true) == SHAPE_THREAD_ENTRY)
			return RULE_ENTRY;
		*frame = frame_in(debug_frame_of(rules, location.binary), address);
	}
	bool is_signal = false;
	const int return_column = *frame ? dwarf_frame_info(*frame, NULL, NULL, &is_signal) : -1;
	struct register_rule returns;
	if (return_column < 0 || !ask_register(*frame, return_column, &returns))
		return RULE_NO_UNWIND_INFO;
	if (returns.count == 0 && returns.ops)
		return RULE_ENTRY;
	return is_signal ? RULE_SIGNAL : RULE_GENERAL;
}

enum rule_kind rules_kind(struct rules *rules, struct location location)
{
	CLEANUP(freep) Dwarf_Frame *frame = NULL;
	return classify(rules, location, &frame);
}

static void make_rule(struct rules *rules, const struct arch *arch, struct location location,
		      struct rule *rule)
{
	CLEANUP(freep) Dwarf_Frame *frame = NULL;
	rule->kind = (uint8_t)classify(rules, location, &frame);
	if (rule->kind == RULE_GENERAL && compile(arch, frame, rule))
		rule->kind = RULE_OFFSETS;
	else if (rule->kind == RULE_GENERAL || rule->kind == RULE_SIGNAL)
		rule->frame = TAKE(frame);
}

uint32_t rules_seek(struct rules *rules, const struct arch *arch, uint32_t location)
{
	while (rules->by_location.count <= location)
		VECTOR_PUSH(&rules->by_location, TABLE_NONE);
	uint32_t *number = &rules->by_location.items[location];
	if (*number == TABLE_NONE) {
		struct rule rule;
		memset(&rule, 0, sizeof(rule));
		make_rule(rules, arch, model_location(rules->model, location), &rule);
		*number = table_intern(&rules->distinct, key_bytes(&rule, sizeof(rule), 0));
		memcpy(table_value(&rules->distinct, *number), &rule, sizeof(rule));
	}
	return *number;
}

/* In an epilogue the rule still points at slots that were popped: the register has its value. */
static inline void restore(struct frame_state *state, unsigned number, uint64_t slot, uint64_t sp)
{
	uint64_t value = 0;
	if (slot < sp)
		return;
	if (frame_read(state, slot, &value) == TRUNCATION_NONE)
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

static enum truncation apply_general(const struct rule *rule, struct frame_state *state)
{
	const struct frame_state callee = *state;
	const struct arch *arch = state->arch;
	const uint64_t sp = callee.registers[arch->sp];
	const int return_column = dwarf_frame_info(rule->frame, NULL, NULL, NULL);
	struct register_rule how;
	struct expression_result cfa, result;
	if (return_column >= arch->register_count ||
	    dwarf_frame_cfa(rule->frame, &how.ops, &how.count) != 0)
		return TRUNCATION_BAD_RULE;
	enum truncation truncation = expression_evaluate(&callee, 0, how.ops, how.count, &cfa);
	if (truncation)
		return truncation;
	frame_set(state, arch->sp, cfa.value);
	for (int number = 0; number < arch->register_count; number++) {
		if (!ask_register(rule->frame, number, &how) || how.count == 0)
			continue;
		truncation = expression_evaluate(&callee, cfa.value, how.ops, how.count, &result);
		if (!truncation && result.is_address && result.value < sp &&
		    number != return_column)
			continue;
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

enum truncation rule_apply(const struct rule *rule, struct frame_state *state)
{
	return rule->kind == RULE_OFFSETS ? apply_offsets(rule, state) : apply_general(rule, state);
}
