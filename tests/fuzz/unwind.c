/* The unwinder on any registers and stack. The input is a CPU's number, 33 registers, and the
 * stack. */
#include "convert/unwind/unwinder.h"
#include "tests/fuzz/targets.h"

#define PID 7
#define REGISTER_COUNT 33

static const struct cpu {
	const char *name;
	uint64_t abi;
} cpus[] = {
	{ "x86_64", PERF_SAMPLE_REGS_ABI_64 },
	{ "i686", PERF_SAMPLE_REGS_ABI_32 },
	{ "aarch64", PERF_SAMPLE_REGS_ABI_64 },
};

static void map(struct model *model, const struct event *event, uint64_t start, uint64_t length,
		const char *path)
{
	const struct mmap_record mmap = { .cpumode = PERF_RECORD_MISC_USER,
					  .pid = PID,
					  .tid = PID,
					  .start = start,
					  .length = length,
					  .path = path };
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	mmap_record_put(&bytes, &mmap, &event->layout, &(struct sample_id){ 0 });
	REQUIRE(model_apply(model, &(struct record){ bytes.data, 0, 0, PERF_RECORD_MMAP,
						     (uint16_t)bytes.size }));
}

/* Low addresses are easier to hit. seeds.py knows them too. */
static void map_code(struct model *model, const struct event *event, const struct cpu *cpu)
{
	CLEANUP(freep) char *tabled = must_format("/%s", cpu->name);
	CLEANUP(freep) char *untabled = must_format("/%s-untabled", cpu->name);
	map(model, event, 0x8000, 0x1000, "//anon");
	map(model, event, 0x10000, 0x1000, tabled);
	map(model, event, 0x20000, 0x1000, untabled);
	map(model, event, 0x100000, 0x200000, "/libc");
}

static bool unwind(struct model *model, const struct event *event, const struct cpu *cpu,
		   struct cursor c)
{
	struct sample_tail tail = { .user_registers.abi = cpu->abi };
	tail.user_registers.values = cursor_array(&c, REGISTER_COUNT, sizeof(uint64_t));
	tail.stack = cursor_bytes(&c, MIN(cursor_left(&c), STACK_DUMP_MAX));
	tail.stack_room = tail.stack.size;
	if (c.overrun)
		return false;
	const struct resolved sample = {
		.event = event,
		.record = &(struct record){ .size = (uint16_t)tail.stack.size },
		.tail = &tail,
		.cpumode = PERF_RECORD_MISC_USER,
		.thread = tasks_thread(&model->tasks, PID, PID)
	};
	CLEANUP(unwinder_deinit) struct unwinder unwinder;
	unwinder_init(&unwinder, model);
	CLEANUP(stack_deinit) struct stack first = { 0 };
	CLEANUP(stack_deinit) struct stack second = { 0 };
	unwinder_sample(&unwinder, &sample, &first);
	/* Now from the rules that the first walk has cached. */
	unwinder_sample(&unwinder, &sample, &second);
	REQUIRE(first.cut < CUT_COUNT && first.cut == second.cut);
	REQUIRE(first.addresses.count && first.addresses.count == second.addresses.count);
	REQUIRE(memcmp(first.addresses.items, second.addresses.items,
		       first.addresses.count * sizeof(uint64_t)) == 0);
	return true;
}

bool fuzz_unwind(struct span input)
{
	struct cursor c = cursor_over(input, false);
	const struct cpu *cpu = &cpus[cursor_u8(&c) % ARRAY_SIZE(cpus)];
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = (UINT64_C(1) << REGISTER_COUNT) - 1,
		.sample_stack_user = 256,
	};
	CLEANUP(recording_deinit) struct recording recording;
	recording_init(&recording);
	recording.host.arch = must_strdup(cpu->name);
	struct event *event = NULL;
	REQUIRE(succeeded(event_table_add(&recording.events, &attr, &event)) && event);
	CLEANUP(model_deinit) struct model model;
	REQUIRE(succeeded(
		model_init(&model, &recording, &(struct name_sources){ .symfs = "root" })));
	map_code(&model, event, cpu);
	return unwind(&model, event, cpu, c);
}
