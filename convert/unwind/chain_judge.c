#include "convert/unwind/chain_judge.h"

#include <dwarf.h>

#include "convert/unwind/generated.h"
#include "convert/unwind/go_chain.h"
#include "convert/unwind/heuristic.h"

/* push %rbp; mov %rsp,%rbp */
#define SHORTEST_PROLOGUE 4

void chain_judge_init(struct chain_judge *judge, struct rules *rules)
{
	*judge = (struct chain_judge){ .rules = rules };
}

void chain_judge_deinit(struct chain_judge *judge)
{
	VECTOR_FREE(&judge->links);
}

/* What a frame means to the kernel's walk by frame pointers. */
enum link { LINK_UNSEEN, LINK_TO_CALLER, LINK_PAST_CALLER, LINK_ENTRY };

static bool starts_from_fp(const struct arch *arch, Dwarf_Frame *frame)
{
	Dwarf_Op *cfa;
	size_t count;
	return dwarf_frame_cfa(frame, &cfa, &count) == 0 && count &&
	       (cfa->atom == DW_OP_bregx ? cfa->number == arch->fp :
					   cfa->atom == DW_OP_breg0 + arch->fp);
}

static enum link find_link(struct rules *rules, uint32_t location)
{
	const struct location place = model_location(rules->model, location);
	const struct elf_image *image = finder_image(&rules->model->finder, place.binary);
	const struct arch *arch = image ? arch_of_image(image) : NULL;
	const enum rule_kind kind = rules_kind(rules, place);
	if (kind == RULE_ENTRY || (kind == RULE_NO_UNWIND_INFO && heuristic_is_entry(rules, place)))
		return LINK_ENTRY;
	if (kind == RULE_SIGNAL)
		return LINK_PAST_CALLER;
	const struct rule *rule = arch ? rules_get(rules, rules_seek(rules, arch, location)) : NULL;
	if (rule && rule->kind == RULE_GENERAL)
		return starts_from_fp(arch, rule->frame) ? LINK_TO_CALLER : LINK_PAST_CALLER;
	if (!rule || rule->kind != RULE_OFFSETS || rule->cfa_register == arch->fp)
		return LINK_TO_CALLER;
	/* Old Go, and compilers for CPUs with a link register, describe a frame from the sp. */
	const bool is_framed = image_is_go(image) ? rule->cfa_offset > arch->word_size :
						    arch->link != NO_REGISTER && rule->saved[0];
	return is_framed ? LINK_TO_CALLER : LINK_PAST_CALLER;
}

static enum link link_of(struct chain_judge *judge, uint32_t location)
{
	while (judge->links.count <= location)
		VECTOR_PUSH(&judge->links, LINK_UNSEEN);
	if (judge->links.items[location] == LINK_UNSEEN)
		judge->links.items[location] = (uint8_t)find_link(judge->rules, location);
	return judge->links.items[location];
}

/* Where there is no unwind information, the code or its name may still show that it has no frame.
 */
static bool is_bare_leaf(struct rules *rules, enum runtime runtime, uint32_t location)
{
	const struct code_place place =
		code_place_of(rules, model_location(rules->model, location));
	const struct jit_symbol *symbol = code_place_symbol(rules, &place);
	if (symbol)
		return place.location.offset - symbol->start <
		       (runtime == RUNTIME_NODE ? GENERATED_PROLOGUE_SIZE : SHORTEST_PROLOGUE);
	const struct arch *arch = place.image ? arch_of_image(place.image) : NULL;
	if (!arch ||
	    rules_get(rules, rules_seek(rules, arch, location))->kind != RULE_NO_UNWIND_INFO)
		return false;
	return arch->shape_at(place.image, place.address, false) == SHAPE_BARE ||
	       code_place_trace(rules, arch, &place, false).may_be_bare;
}

/* The kernel's own threads have no mappings, and its workers inside a process are named so. */
static bool is_kernel_thread(const struct thread *thread)
{
	return (!thread->process->maps.root && thread->process->pid != UINT32_MAX) ||
	       starts_with(thread->comm, "iou-") || starts_with(thread->comm, "vhost-");
}

static enum truncation judge_kernel_only(const struct resolved *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	if (is_kernel_thread(sample->thread))
		return TRUNCATION_NONE;
	if (attr->exclude_callchain_user && !(attr->sample_type & PERF_SAMPLE_REGS_USER))
		return TRUNCATION_NO_USER_PART;
	return TRUNCATION_NO_USER_STATE;
}

static bool is_in_go_program(struct rules *rules, const struct stack_frame *frame)
{
	struct build *build = finder_build(&rules->model->finder,
					   model_location(rules->model, frame->location).binary);
	return build && build_go_table(build);
}

enum truncation chain_judge_from(struct chain_judge *judge, const struct code_view *view,
				 struct stack *stack, size_t from)
{
	const bool has_go =
		is_in_go_program(judge->rules, &stack->frames.items[from]) ||
		is_in_go_program(judge->rules, &stack->frames.items[stack->frames.count - 1]);
	const enum truncation cut = has_go ? go_chain_mend(view, stack, from) : TRUNCATION_NONE;
	const struct stack_frame *blamed = &stack->frames.items[stack->frames.count - 1];
	if (!cut && link_of(judge, blamed->location) == LINK_ENTRY) {
		/* It is complete unless a function without a frame hid its caller from the kernel.
		 */
		const struct stack_frame *const entry = blamed;
		blamed = &stack->frames.items[from];
		const enum runtime runtime = process_state(view->process)->runtime;
		const bool is_bare =
			blamed < entry && is_bare_leaf(judge->rules, runtime, blamed->location);
		while (!is_bare && blamed < entry &&
		       link_of(judge, blamed->location) != LINK_PAST_CALLER)
			blamed++;
		if (blamed == entry)
			return TRUNCATION_NONE;
	}
	const struct binary *binary = model_location(judge->rules->model, blamed->location).binary;
	stack->truncated_in = binary;
	if (cut)
		return cut;
	return binary->kind == BINARY_FILE && !binary->build ? TRUNCATION_NO_BINARY :
							       TRUNCATION_FRAME_POINTER;
}

enum truncation chain_judge_stack(struct chain_judge *judge, const struct resolved *sample,
				  struct stack *stack)
{
	if (stack->frames.count == stack->kernel_count)
		return judge_kernel_only(sample);
	/* The kernel has taken the signatures off. */
	const struct code_view view = { judge->rules, sample->thread->process,
					sample->sample.where.time, 0 };
	return chain_judge_from(judge, &view, stack, stack->kernel_count);
}
