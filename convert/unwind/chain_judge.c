#include "convert/unwind/chain_judge.h"

#include "convert/unwind/heuristic.h"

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
	if (!rule || rule->kind != RULE_OFFSETS || rule->cfa_register == arch->fp)
		return LINK_TO_CALLER;
	/* Go, and compilers for CPUs with a link register, describe a frame from the sp. */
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

enum truncation chain_judge_stack(struct chain_judge *judge, const struct resolved *sample,
				  struct stack *stack)
{
	if (stack->frames.count == stack->kernel_count) {
		const bool is_kernel_thread = !sample->thread->process->maps.root;
		return is_kernel_thread || !sample->event->attr.exclude_callchain_user ?
			       TRUNCATION_NONE :
			       TRUNCATION_NO_USER_PART;
	}
	const struct stack_frame *blamed = &stack->frames.items[stack->frames.count - 1];
	if (link_of(judge, blamed->location) == LINK_ENTRY) {
		/* It is complete unless a function without a frame hid its caller from the kernel.
		 */
		const struct stack_frame *const entry = blamed;
		blamed = &stack->frames.items[stack->kernel_count];
		while (blamed < entry && link_of(judge, blamed->location) != LINK_PAST_CALLER)
			blamed++;
		if (blamed == entry)
			return TRUNCATION_NONE;
	}
	const struct binary *binary = model_location(judge->rules->model, blamed->location).binary;
	stack->truncated_in = binary;
	return binary->kind == BINARY_FILE && !binary->build ? TRUNCATION_NO_BINARY :
							       TRUNCATION_FRAME_POINTER;
}
