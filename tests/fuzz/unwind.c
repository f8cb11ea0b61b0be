/* The targets that run the unwinder: on any registers and stack, and on any binary. */
#include <sys/mman.h>

#include "convert/model/names.h"
#include "convert/unwind/unwinder.h"
#include "libutil/os/io.h"
#include "tests/fuzz/targets.h"

#define PID 7
#define REGISTER_COUNT 33
/* Low addresses are easier to hit. seeds.py knows them too. */
#define STACK_BASE 0x7000
#define JIT_BASE 0x8000
#define CFI_BASE 0x10000
#define NO_CFI_BASE 0x20000
#define LIBC_BASE 0x100000
#define LIBRARY_SIZE 0x1000
#define LIBC_SIZE (2 * MIB)

static const struct cpu {
	const char *name;
	uint64_t abi;
	uint8_t elf_machine;
	uint8_t sp, pc; /* As perf numbers them. */
} cpus[] = {
	{ "x86_64", PERF_SAMPLE_REGS_ABI_64, EM_X86_64, 7, 8 },
	{ "i686", PERF_SAMPLE_REGS_ABI_32, EM_386, 7, 8 },
	{ "aarch64", PERF_SAMPLE_REGS_ABI_64, EM_AARCH64, 31, 32 },
};

/* One process on one CPU. */
struct machine {
	const struct cpu *cpu;
	struct recording recording;
	struct event *event;
	struct catalog catalog;
	struct model model;
	struct unwinder unwinder;
};

static void machine_init(struct machine *machine, const struct cpu *cpu, const char *symfs)
{
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = (UINT64_C(1) << REGISTER_COUNT) - 1,
		.sample_stack_user = 256,
	};
	machine->cpu = cpu;
	recording_init(&machine->recording);
	machine->recording.host.arch = must_strdup(cpu->name);
	REQUIRE(succeeded(event_table_add(&machine->recording.events, &attr, &machine->event)));
	REQUIRE(succeeded(
		catalog_init(&machine->catalog, &(struct name_sources){ .symfs = symfs })));
	REQUIRE(succeeded(model_init(&machine->model, &machine->recording, &machine->catalog)));
	unwinder_init(&machine->unwinder, &machine->model);
}

static void machine_deinit(struct machine *machine)
{
	unwinder_deinit(&machine->unwinder);
	model_deinit(&machine->model);
	catalog_deinit(&machine->catalog);
	recording_deinit(&machine->recording);
}

static void map(struct machine *machine, uint64_t start, uint64_t length, const char *path)
{
	const struct mmap_record mmap = { .cpumode = PERF_RECORD_MISC_USER,
					  .pid = PID,
					  .tid = PID,
					  .start = start,
					  .length = length,
					  .path = path };
	REQUIRE(model_map(&machine->model, &mmap, 0));
}

static void unwind(struct machine *machine, struct span registers, struct span copy,
		   struct stack *stack)
{
	const struct sample_tail tail = { .user_registers = { machine->cpu->abi, registers },
					  .stack = copy,
					  .stack_room = copy.size };
	const struct resolved sample = { .event = machine->event,
					 .record = &(struct record){ .size = (uint16_t)copy.size },
					 .tail = &tail,
					 .cpumode = PERF_RECORD_MISC_USER,
					 .thread = tasks_thread(&machine->model.tasks, PID, PID) };
	unwinder_sample(&machine->unwinder, &sample, stack);
	REQUIRE(stack->truncation < TRUNCATION_COUNT && stack->frames.count);
}

static void add_code_window(struct machine *machine, uint64_t ip, struct span code)
{
	CLEANUP(buffer_deinit) struct buffer note = { 0 };
	code.size = MIN(code.size, CODE_WINDOW_SIZE);
	note_record_put(&note, NOTE_CODE_WINDOW,
			&(struct note_record){
				.pid = PID, .ip = ip - ip % CODE_WINDOW_STEP, .bytes = code });
	REQUIRE(code_windows_add(&machine->model.code_windows, buffer_span(&note)) ==
		(code.size > 0));
}

/* The input is a CPU's number, its registers, and the stack, which is the generated code too. */
bool fuzz_unwind(struct span input)
{
	struct cursor c = cursor_over(input, false);
	const struct cpu *cpu = &cpus[cursor_u8(&c) % ARRAY_SIZE(cpus)];
	const struct span registers = cursor_array(&c, REGISTER_COUNT, sizeof(uint64_t));
	const struct span copy = cursor_bytes(&c, MIN(cursor_left(&c), STACK_COPY_MAX));
	if (c.overrun)
		return false;
	CLEANUP(machine_deinit) struct machine machine;
	machine_init(&machine, cpu, "root");
	CLEANUP(freep) char *tabled = must_format("/%s", cpu->name);
	CLEANUP(freep) char *no_cfi = must_format("/%s-no-cfi", cpu->name);
	map(&machine, JIT_BASE, LIBRARY_SIZE, "//anon");
	map(&machine, CFI_BASE, LIBRARY_SIZE, tabled);
	map(&machine, NO_CFI_BASE, LIBRARY_SIZE, no_cfi);
	map(&machine, LIBC_BASE, LIBC_SIZE, "/libc");
	add_code_window(&machine, span_u64(registers, cpu->pc), copy);

	/* The second walk uses the rules that the first has cached. */
	CLEANUP(stack_deinit) struct stack first = { 0 };
	CLEANUP(stack_deinit) struct stack second = { 0 };
	unwind(&machine, registers, copy, &first);
	unwind(&machine, registers, copy, &second);
	REQUIRE(first.truncation == second.truncation && first.frames.count == second.frames.count);
	for (size_t i = 0; i < first.frames.count; i++)
		REQUIRE(first.frames.items[i].address == second.frames.items[i].address);
	return true;
}

static const struct cpu *cpu_of(struct span image)
{
	struct cursor c = cursor_over(image, false);
	cursor_skip(&c, offsetof(Elf32_Ehdr, e_machine));
	const uint8_t elf_machine = cursor_u8(&c);
	size_t i = ARRAY_SIZE(cpus) - 1;
	while (i && cpus[i].elf_machine != elf_machine)
		i--;
	return &cpus[i];
}

/* The input is an ELF file. Each place where a small one has code is unwound from, and named. */
bool fuzz_binary(struct span input)
{
	CLEANUP(closep) const int fd = memfd_create("binary", MFD_CLOEXEC);
	REQUIRE(fd >= 0 && succeeded(io_write(fd, "the binary", input)));
	CLEANUP(freep) char *path = must_format("/proc/self/fd/%d", fd);
	CLEANUP(machine_deinit) struct machine machine;
	machine_init(&machine, cpu_of(input), NULL);
	map(&machine, CFI_BASE, LIBRARY_SIZE, path);
	CLEANUP(names_deinit) struct names names;
	names_init(&names, &machine.model, true);
	CLEANUP(stack_deinit) struct stack stack = { 0 };

	uint64_t words[REGISTER_COUNT];
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		words[i] = i % 2 ? CFI_BASE + 0x300 + 11 * i : STACK_BASE + 8 * i;
	words[machine.cpu->sp] = STACK_BASE;
	const struct span state = { (const uint8_t *)words, sizeof(words) };
	for (uint64_t offset = 0x200; offset < 0x580; offset += 12) {
		words[machine.cpu->pc] = CFI_BASE + offset;
		unwind(&machine, state, state, &stack);
		const struct frame_names frames =
			names_frames_of(&names, stack.frames.items[0].location);
		REQUIRE(frames.count &&
			names_function(&names,
				       names_shown_function(&names, stack.frames.items[0].location,
							    frames.items[0].function))
				->name);
	}
	return model_location(&machine.model, stack.frames.items[0].location).binary->build;
}
