#include "convert/unwind/rule_cache.h"

#include <dwarf.h>
#include <errno.h>

#define MAX_ROWS_SOUGHT 256

struct rule_cache {
	struct build_extension extension;
	Dwarf_CFI *eh_frame;
	bool debug_frame_sought;
	struct dwarf_file file; /* Owns `debug_frame`. */
	Dwarf_CFI *debug_frame;
	struct table by_address; /* An index into `distinct`. */
	struct table distinct;	 /* struct rule: most addresses share a few. */
};

static void destroy(struct build_extension *extension)
{
	struct rule_cache *cache = CONTAINER_OF(extension, struct rule_cache, extension);
	for (uint32_t i = 0; i < cache->distinct.count; i++) {
		const struct rule *rule = table_value(&cache->distinct, i);
		if (rule->kind == RULE_GENERAL || rule->kind == RULE_SIGNAL)
			free(rule->frame);
	}
	if (cache->eh_frame)
		dwarf_cfi_end(cache->eh_frame);
	dwarf_file_close(&cache->file);
	table_deinit(&cache->by_address);
	table_deinit(&cache->distinct);
	free(cache);
}

static struct rule_cache *cache_of(struct build *build)
{
	if (build->rule_cache)
		return CONTAINER_OF(build->rule_cache, struct rule_cache, extension);
	struct rule_cache *cache = must_calloc(1, sizeof(*cache));
	cache->extension.destroy = destroy;
	errno = 0;
	cache->eh_frame = build->image->is_debug_only ? NULL : dwarf_getcfi_elf(build->image->elf);
	exit_if_exhausted(errno);
	table_init(&cache->by_address, sizeof(uint32_t));
	table_init(&cache->distinct, sizeof(struct rule));
	build->rule_cache = &cache->extension;
	return cache;
}

static Elf_Scn *debug_frame_in(const struct elf_image *image)
{
	return image ? elf_image_next_debug_section(image, ".debug_frame", NULL) : NULL;
}

static Dwarf_CFI *debug_frame_of(struct build *build)
{
	struct rule_cache *cache = cache_of(build);
	if (cache->debug_frame_sought)
		return cache->debug_frame;
	cache->debug_frame_sought = true;
	const struct elf_image *image =
		debug_frame_in(build->image) ? build->image : build_debug_image(build);
	if (!debug_frame_in(image))
		return NULL;
	const struct dwarf_section section = { ".debug_frame",
					       elf_image_contents(image, debug_frame_in(image)) };
	cache->file = dwarf_file_open(image, &section, 1);
	cache->debug_frame = dwarf_getcfi(cache->file.dwarf);
	return cache->debug_frame;
}

/* The caller frees it. NULL if there is no unwind information, or it does not cover the address. */
static Dwarf_Frame *frame_in(Dwarf_CFI *cfi, uint64_t address)
{
	Dwarf_Frame *frame;
	errno = 0;
	if (cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0)
		return frame;
	exit_if_exhausted(errno);
	return NULL;
}

static Dwarf_Frame *frame_at(struct build *build, uint64_t address)
{
	Dwarf_Frame *frame = frame_in(cache_of(build)->eh_frame, address);
	return frame ? frame : frame_in(debug_frame_of(build), address);
}

bool rule_cache_covers(struct build *build, uint64_t address)
{
	CLEANUP(freep) Dwarf_Frame *frame = frame_at(build, address);
	return frame;
}

bool rule_cache_find_entry(struct build *build, const struct arch *arch, uint64_t address,
			   uint64_t *entry)
{
	for (unsigned rows = 0; rows < MAX_ROWS_SOUGHT; rows++, address = *entry - 1) {
		CLEANUP(freep) Dwarf_Frame *frame = frame_at(build, address);
		Dwarf_Op *cfa;
		size_t count;
		if (!frame || dwarf_frame_info(frame, entry, NULL, NULL) < 0 ||
		    dwarf_frame_cfa(frame, &cfa, &count) != 0)
			return false;
		if (count == 1 && cfa->number == arch->sp && cfa->number2 == arch->word_size)
			return true;
	}
	return false;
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

/* Gives libdw's frame, which the caller frees, where the address has unwind information. */
static enum rule_kind classify(struct build *build, uint64_t address, Dwarf_Frame **frame)
{
	const struct elf_image *image = build->image;
	*frame = frame_in(cache_of(build)->eh_frame, address);
	if (!*frame) {
		/* Go's and musl's entries have at most a .debug_frame, which does not mark them. */
		const struct arch *arch = arch_of_image(image);
		if (arch && arch->shape_at(image, address + 1, true) == SHAPE_THREAD_ENTRY)
			return RULE_ENTRY;
		*frame = frame_in(debug_frame_of(build), address);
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

/* Go's DWARF takes its assembly for ordinary functions, and is stripped besides. */
static bool make_go_rule(struct build *build, uint64_t address, struct rule *rule)
{
	const struct arch *arch = arch_of_image(build->image);
	struct go_frame frame;
	if (!arch || !build_go_table(build) || !go_frame_at(build->go_table, address, &frame) ||
	    arch->shape_at(build->image, address + 1, true) == SHAPE_SIGNAL_RETURN)
		return false;
	rule->kind = frame.role == GO_OUTERMOST ? RULE_ENTRY : RULE_GO;
	rule->go.size = frame.size;
	rule->go.role = frame.role;
	return true;
}

enum rule_kind rule_cache_kind(struct build *build, uint64_t address)
{
	struct rule rule;
	if (make_go_rule(build, address, &rule))
		return rule.kind == RULE_ENTRY ? RULE_ENTRY : RULE_GENERAL;
	CLEANUP(freep) Dwarf_Frame *frame = NULL;
	return classify(build, address, &frame);
}

static void make_rule(struct build *build, const struct arch *arch, uint64_t address,
		      struct rule *rule)
{
	if (make_go_rule(build, address, rule))
		return;
	CLEANUP(freep) Dwarf_Frame *frame = NULL;
	rule->kind = (uint8_t)classify(build, address, &frame);
	if (rule->kind == RULE_GENERAL && compile(arch, frame, rule))
		rule->kind = RULE_OFFSETS;
	else if (rule->kind == RULE_GENERAL || rule->kind == RULE_SIGNAL)
		rule->frame = TAKE(frame);
}

uint32_t rule_intern(struct table *distinct, const struct rule *rule)
{
	const uint32_t number = table_intern(distinct, key_bytes(rule, sizeof(*rule), 0));
	memcpy(table_value(distinct, number), rule, sizeof(*rule));
	return number;
}

static uint32_t add_rule(struct build *build, const struct arch *arch, uint64_t address)
{
	struct rule rule;
	memset(&rule, 0, sizeof(rule));
	make_rule(build, arch, address, &rule);
	return rule_intern(&cache_of(build)->distinct, &rule);
}

const struct rule *rule_cache_make(struct build *build, const struct arch *arch, uint64_t address)
{
	return table_value(&cache_of(build)->distinct, add_rule(build, arch, address));
}

const struct rule *rule_cache_find(struct build *build, const struct arch *arch, uint64_t address)
{
	struct rule_cache *cache = cache_of(build);
	const uint32_t known = cache->by_address.count;
	uint32_t *number = table_ensure(&cache->by_address, key_pair(arch->elf_machine, address));
	if (cache->by_address.count > known)
		*number = add_rule(build, arch, address);
	return table_value(&cache->distinct, *number);
}
