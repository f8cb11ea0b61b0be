/* The walk of plain frames must do just what the rules would, on any stack. */
#include "convert/unwind/rules.h"
#include "convert/unwind/sites.h"
#include "tests/unit/seeded.h"

#define CODE UINT64_C(0x400000)
#define STACK UINT64_C(0x7000)
#define FUNCTIONS 16
#define STACK_WORDS 96
#define MAX_DEPTH 24

struct world {
	const struct arch *arch;
	struct sites sites;
	struct rule rules[FUNCTIONS];
	uint64_t words[STACK_WORDS];
	uint64_t layout;
	uint64_t seed;
};

static bool rarely(struct world *world)
{
	return !seeded_below(&world->seed, 16);
}

/* A multiple of the word size, from `least` words on. */
static int16_t some_offset(struct world *world, int least, unsigned choices)
{
	return (int16_t)(8 * (least + (int)seeded_below(&world->seed, choices)));
}

static struct rule some_rule(struct world *world)
{
	struct rule rule = { .kind = rarely(world) ? RULE_ENTRY : RULE_OFFSETS,
			     .cfa_register = rarely(world) ? world->arch->fp : world->arch->sp,
			     .cfa_offset = some_offset(world, rarely(world) ? -1 : 2, 4),
			     .return_offset = -8 };
	if (rarely(world))
		rule.cfa_register = world->arch->preserved[1];
	if (rarely(world))
		rule.return_offset = some_offset(world, -4, 6);
	if (seeded_below(&world->seed, 2))
		rule.saved[0] = some_offset(world, -3, 6);
	return rule;
}

/* Now and then one in the stack, which a frame pointer can use. */
static uint64_t some_address(struct world *world)
{
	if (rarely(world))
		return STACK + 8 * seeded_below(&world->seed, STACK_WORDS);
	return CODE + 1 + seeded_below(&world->seed, FUNCTIONS);
}

static struct frame_state make_world(struct world *world)
{
	world->layout++;
	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		world->rules[i] = some_rule(world);
		struct site *site = sites_place(&world->sites, CODE + i);
		*site = (struct site){ .address = CODE + i,
				       .layout = world->layout,
				       .location = i };
		site_set_rule(site, world->arch, i, &world->rules[i]);
	}
	const uint64_t signature_bits = seeded_below(&world->seed, 2) ? UINT64_MAX << 48 : 0;
	for (size_t i = 0; i < STACK_WORDS; i++)
		world->words[i] = htole64(some_address(world) | signature_bits);
	struct frame_state state = {
		.arch = world->arch,
		.is_return = seeded_below(&world->seed, 2),
		.tracks_all = rarely(world),
		.signature_bits = signature_bits,
		.copy = { (const uint8_t *)world->words,
			  seeded_below(&world->seed, sizeof(world->words)) },
		.copy_start = STACK,
		.copy_end = TRUNCATION_COPY_FULL,
	};
	frame_set(&state, world->arch->pc, some_address(world));
	frame_set(&state, world->arch->sp, rarely(world) ? STACK - 8 : STACK);
	frame_set(&state, world->arch->fp, STACK + 8 * seeded_below(&world->seed, STACK_WORDS));
	frame_set(&state, world->arch->preserved[1], STACK);
	if (rarely(world))
		frame_forget(&state, world->arch->fp);
	return state;
}

static void check_against_rules(const struct world *world, struct frame_state slow,
				const struct frame_state *quick, const struct stack *stack)
{
	const struct arch *arch = world->arch;
	VECTOR_FOR_EACH (frame, &stack->frames) {
		assert_int_equal(frame->address, slow.registers[arch->pc] - slow.is_return);
		assert_int_equal(frame->sp, slow.registers[arch->sp]);
		assert_int_equal(frame->location, frame->address - CODE);
		assert_int_equal(world->rules[frame->location].kind, RULE_OFFSETS);
		assert_int_equal(rule_apply(&world->rules[frame->location], &slow),
				 TRUNCATION_NONE);
		assert_int_equal(slow.fp_depth, 0);
	}
	assert_int_equal(quick->known, slow.known);
	assert_int_equal(quick->is_return, slow.is_return);
	assert_memory_equal(quick->registers, slow.registers, sizeof(slow.registers));
}

static void test_a_plain_walk_agrees_with_the_rules(void **unused)
{
	(void)unused;
	struct world world = { 0 };
	sites_prepare(&world.sites);
	CLEANUP(stack_deinit) struct stack stack = { 0 };
	while (stack.frames.count < 2 * (size_t)MAX_DEPTH)
		stack_push(&stack, 0, 0, 0);
	size_t walked = 0;
	for (unsigned round = 0; round < 20000; round++) {
		world.arch = round % 2 ? &arch_aarch64 : &arch_x86_64;
		const struct frame_state start = make_world(&world);
		struct frame_state state = start;
		const size_t limit = seeded_below(&world.seed, MAX_DEPTH);
		stack_clear(&stack);
		sites_walk_plain(&world.sites, world.layout + 1, &state, &stack, limit);
		assert_int_equal(stack.frames.count, 0);
		sites_walk_plain(&world.sites, world.layout, &state, &stack, limit);
		assert_true(stack.frames.count <= limit);
		check_against_rules(&world, start, &state, &stack);
		walked += stack.frames.count;
	}
	assert_true(walked > 20000);
	sites_deinit(&world.sites);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_plain_walk_agrees_with_the_rules),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
