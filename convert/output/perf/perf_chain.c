#include "convert/output/perf/perf_chain.h"

#define FIRST_INTERPRETED UINT64_C(0xf000000000000000)
#define INTERPRETED_SIZE 16
/* A frame with its markers, and the marker at the end. */
#define MOST_WORDS_A_FRAME 5

static uint64_t address_of(uint64_t offset)
{
	return FIRST_INTERPRETED + interpreted_number(offset) * (uint64_t)INTERPRETED_SIZE;
}

void perf_chain_put_names(struct perf_chains *chains, struct buffer *out,
			  const struct sample_layout *layout, const struct sample_id *where)
{
	const struct interpreted *interpreted = &chains->model->interpreted;
	while (chains->named_count < interpreted->functions.count) {
		const uint64_t offset = (uint64_t)chains->named_count++ << 32;
		const char *name = interpreted_at(interpreted, offset).name;
		/* perf sorts records by time, and a wait is written only when it ends. */
		ksymbol_record_put(out, address_of(offset), INTERPRETED_SIZE, name, layout, *where);
	}
}

static void put_entry(struct buffer *out, uint64_t *context, uint64_t its_context, uint64_t address)
{
	if (*context != its_context)
		buffer_put_u64(out, its_context);
	*context = its_context;
	buffer_put_u64(out, address);
}

void perf_chain_put(const struct perf_chains *chains, struct buffer *out, const struct stack *stack,
		    size_t room)
{
	const size_t start = out->size;
	buffer_put_u64(out, 0);
	uint64_t context = 0;
	size_t i = 0;
	for (; i < stack->frames.count && out->size - start + MOST_WORDS_A_FRAME * WORD <= room;
	     i++) {
		const struct stack_frame *frame = &stack->frames.items[i];
		const struct location location =
			stack->python ? model_location(chains->model, frame->location) :
					(struct location){ 0 };
		const bool is_interpreted =
			location.binary && location.binary->kind == BINARY_INTERPRETED;
		if (!is_interpreted || frame->address)
			put_entry(out, &context,
				  i < stack->kernel_count ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER,
				  frame->address);
		if (is_interpreted)
			put_entry(out, &context, PERF_CONTEXT_KERNEL, address_of(location.offset));
	}
	if (stack_is_truncated(stack) || i < stack->frames.count)
		buffer_put_u64(out, PERF_CONTEXT_USER);
	const uint64_t count = (out->size - start) / WORD - 1;
	memcpy(out->data + start, &count, sizeof(count));
}
