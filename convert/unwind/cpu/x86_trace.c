/*
 * Finds the frame of a function that has no unwind information by following its code to a return,
 * and noting on the way what happens to the stack and frame pointers. Reads a prologue likewise.
 */
#include "convert/unwind/cpu/arch.h"
#include "convert/unwind/cpu/x86_decode.h"

#define MAX_INSTRUCTIONS 4000
#define MAX_PATHS 256
#define MAX_PROLOGUE_SIZE 512

struct frame_pointer {
	struct slot value;
	struct slot source; /* Where it was loaded from, if that was written before the start. */
};

/* One way through the code. */
struct path {
	uint64_t pc;
	struct slot sp;
	struct frame_pointer fp, stored_fp;
	struct slot stored_at;
	struct slot highest_call; /* The highest that the sp was at a call. */
	unsigned calls;
};

struct tracer {
	const struct elf_image *image;
	int word;
	struct path paths[MAX_PATHS]; /* Those before `next` have been followed. */
	size_t next, count;
	unsigned budget;
	struct trace best;
	bool may_be_bare;
};

static const struct slot unknown = { FROM_NOWHERE, 0 }, first_fp = { FROM_FP, 0 };

static struct slot moved(struct slot slot, int64_t by)
{
	return slot.base ? (struct slot){ slot.base, slot.offset + by } : unknown;
}

static bool is_same(struct slot a, struct slot b)
{
	return a.base && a.base == b.base && a.offset == b.offset;
}

static bool is_below(struct slot a, struct slot b)
{
	return a.base && a.base == b.base && a.offset < b.offset;
}

/* The fp is as it was at the start, and no call has come between that may never return. */
static bool has_first_frame(const struct path *path)
{
	return !path->calls && !path->fp.source.base && is_same(path->fp.value, first_fp);
}

static struct slot value_of(const struct path *path, uint8_t number)
{
	return number == X86_SP ? path->sp : number == X86_BP ? path->fp.value : unknown;
}

static void assign(struct path *path, uint8_t number, struct slot value)
{
	if (number == X86_SP)
		path->sp = value;
	else if (number == X86_BP)
		path->fp.value = value;
}

/* Queues the rest of a path, unless another has come to the same place. */
static void go_to(struct tracer *t, struct path path, uint64_t pc)
{
	for (size_t i = 0; i < t->count; i++) {
		if (t->paths[i].pc == pc)
			return;
	}
	if (t->count == MAX_PATHS)
		return;
	/* Any call may be one that never returns, so the paths with the fewest go first. */
	size_t at = t->count++;
	for (; at > t->next && t->paths[at - 1].calls > path.calls; at--)
		t->paths[at] = t->paths[at - 1];
	path.pc = pc;
	t->paths[at] = path;
}

static void conclude(struct tracer *t, const struct path *path, enum trace_kind kind,
		     struct slot returns)
{
	t->may_be_bare |= kind != TRACE_TO_FRAME_END && has_first_frame(path);
	/* After a call with nothing pushed, this may well be the next function. */
	if (is_same(returns, path->highest_call))
		kind = TRACE_GUESS;
	if (returns.base && !is_below(returns, path->highest_call) && kind > t->best.kind)
		t->best = (struct trace){ kind, returns, path->fp.source, false };
}

/* The outermost copy of the fp that is still on the stack is the one that will be restored. */
static void store(struct path *path, uint8_t number, struct slot at)
{
	if (number == X86_BP && (!path->stored_at.base || is_below(path->stored_at, path->sp) ||
				 is_same(path->stored_at, at))) {
		path->stored_fp = path->fp;
		path->stored_at = at;
	}
}

static void load(struct tracer *t, struct path *path, uint8_t number, struct slot from)
{
	if (number != X86_BP) {
		assign(path, number, unknown);
		return;
	}
	const bool ends_frame = is_same(path->fp.value, from);
	path->fp = (struct frame_pointer){ unknown, from };
	if (is_same(path->stored_at, from)) {
		path->fp = path->stored_fp;
		path->stored_at = unknown;
	}
	if (ends_frame)
		conclude(t, path, TRACE_TO_FRAME_END, moved(from, t->word));
}

static void pop(struct tracer *t, struct path *path, uint8_t number)
{
	const struct slot from = path->sp;
	path->sp = moved(from, t->word);
	load(t, path, number, from);
}

/* What an instruction that does not jump does to the two registers. */
static void execute(struct tracer *t, struct path *path, const struct x86_instruction *in)
{
	const struct slot operand = moved(value_of(path, in->base), in->displacement);
	const uint8_t written = in->in_memory ? NO_REGISTER : in->base, operation = in->reg & 7;
	switch (in->opcode) {
	case X86_PUSH ... X86_PUSH + 7:
		path->sp = moved(path->sp, -t->word);
		store(path, in->reg, path->sp);
		break;
	case X86_INDIRECT:
		path->sp = moved(path->sp, operation == X86_INDIRECT_PUSH ? -t->word : 0);
		break;
	case X86_PUSH_WORD:
	case X86_PUSH_BYTE:
	case X86_PUSH_FLAGS:
		path->sp = moved(path->sp, -t->word);
		break;
	case X86_POP ... X86_POP + 7:
		pop(t, path, in->reg);
		break;
	case X86_POP_MEMORY:
	case X86_POP_FLAGS:
		pop(t, path, NO_REGISTER);
		break;
	case X86_LEAVE:
		path->sp = path->fp.value;
		pop(t, path, X86_BP);
		break;
	case X86_WITH_WORD:
	case X86_WITH_BYTE:
		if (operation == X86_WITH_ADD || operation == X86_WITH_SUBTRACT)
			assign(path, written,
			       moved(operand, operation ? -(int64_t)in->immediate : in->immediate));
		else if (operation != X86_WITH_COMPARE)
			assign(path, written, unknown);
		break;
	case X86_STORE:
		if (in->in_memory)
			store(path, in->reg, operand);
		t->may_be_bare |= written == X86_BP && in->reg == X86_SP && has_first_frame(path);
		assign(path, written, value_of(path, in->reg));
		break;
	case X86_LOAD:
		if (in->in_memory)
			load(t, path, in->reg, operand);
		else
			assign(path, in->reg, operand);
		break;
	case X86_LOAD_ADDRESS:
		assign(path, in->reg, operand);
		break;
	case X86_EXCHANGE:
		assign(path, in->reg, unknown);
		assign(path, written, unknown);
		break;
	case 0x01 ... 0x33:
		/* From add to xor, on whole words, in either direction. */
		if ((in->opcode & 5) == 1)
			assign(path, in->opcode & 2 ? in->reg : written, unknown);
		break;
	default:
		break;
	}
}

/* 32-bit code learns its own address from a call of the next byte, or of mov (%esp),%reg; ret */
static bool is_pc_thunk(const struct tracer *t, uint64_t address)
{
	return CODE_IS(t->image, address, "\x8b") && CODE_IS(t->image, address + 2, "\x24\xc3");
}

static void follow(struct tracer *t, struct path path)
{
	struct x86_instruction in;
	for (; t->budget && x86_decode(elf_image_bytes_at(t->image, path.pc), t->word == 8, &in);
	     t->budget--) {
		path.pc += in.size;
		const uint64_t target = path.pc + (uint64_t)in.immediate;
		const int operation = in.opcode == X86_INDIRECT ? in.reg & 7 : -1;
		if (in.opcode == X86_RETURN || in.opcode == X86_RETURN_AND_POP) {
			conclude(t, &path, TRACE_TO_RETURN, path.sp);
		} else if (operation == X86_INDIRECT_JUMP) {
			const bool is_stub = in.base == X86_ABSOLUTE;
			conclude(t, &path, is_stub ? TRACE_TO_RETURN : TRACE_GUESS, path.sp);
		} else if (in.opcode == X86_JUMP || in.opcode == X86_JUMP_SHORT) {
			go_to(t, path, target);
		} else if (x86_is_branch(in.opcode)) {
			go_to(t, path, path.pc);
			go_to(t, path, target);
		} else if (in.opcode == X86_CALL && target == path.pc) {
			path.sp = moved(path.sp, -t->word);
			continue;
		} else if (in.opcode == X86_CALL && is_pc_thunk(t, target)) {
			continue;
		} else if (in.opcode == X86_CALL || operation == X86_INDIRECT_CALL) {
			if (path.sp.base && !is_below(path.sp, path.highest_call))
				path.highest_call = path.sp;
			/* A 32-bit callee may pop its arguments. */
			path.sp = t->word == 4 ? unknown : path.sp;
			path.calls++;
			go_to(t, path, path.pc);
		} else {
			execute(t, &path, &in);
			continue;
		}
		return;
	}
}

struct trace x86_trace(const struct elf_image *image, uint64_t address, bool is_return)
{
	const struct slot first_sp = { FROM_SP, 0 };
	struct tracer t = { .image = image,
			    .word = image->header.e_machine == EM_386 ? 4 : 8,
			    .budget = MAX_INSTRUCTIONS };
	const struct path start = { .sp = first_sp,
				    .fp.value = first_fp,
				    .highest_call = is_return ? first_sp : unknown };
	go_to(&t, start, address);
	while (t.next < t.count && t.best.kind != TRACE_TO_RETURN)
		follow(&t, t.paths[t.next++]);
	t.best.may_be_bare = t.may_be_bare && !is_return;
	return t.best;
}

/* Only arithmetic with a constant is followed; any other change leaves a prologue that fits
 * nothing. */
static void move_sp(struct prologue *prologue, const struct x86_instruction *in, int word)
{
	const bool has_constant = (in->opcode == X86_WITH_WORD || in->opcode == X86_WITH_BYTE) &&
				  !in->in_memory && in->base == X86_SP;
	if (in->opcode >= X86_PUSH && in->opcode < X86_POP) {
		prologue->sp -= word;
	} else if (in->opcode == X86_LOAD_ADDRESS && in->reg == X86_SP && in->base == X86_SP) {
		prologue->sp += in->displacement;
	} else if (has_constant && (in->reg & 7) == X86_WITH_ADD) {
		prologue->sp += in->immediate;
	} else if (has_constant && (in->reg & 7) == X86_WITH_SUBTRACT) {
		prologue->sp -= in->immediate;
	} else if (has_constant && (in->reg & 7) == X86_WITH_AND && prologue->mask == UINT64_MAX) {
		prologue->before_mask = prologue->sp;
		prologue->mask = (uint64_t)(int64_t)in->immediate;
		prologue->sp = prologue->lowest_sp = 0;
	}
	prologue->lowest_sp = MIN(prologue->lowest_sp, prologue->sp);
}

struct prologue x86_read_prologue(const struct elf_image *image, uint64_t entry)
{
	struct prologue prologue = { .mask = UINT64_MAX };
	uint8_t holder = NO_REGISTER;
	struct x86_instruction in;
	for (uint64_t pc = entry;
	     pc - entry < MAX_PROLOGUE_SIZE && x86_decode(elf_image_bytes_at(image, pc), true, &in);
	     pc += in.size) {
		if (x86_is_branch(in.opcode) || in.opcode == X86_JUMP ||
		    in.opcode == X86_JUMP_SHORT || in.opcode == X86_RETURN)
			break;
		const bool copies_sp = in.opcode == X86_STORE && !in.in_memory && in.reg == X86_SP;
		const bool offsets_sp =
			in.opcode == X86_LOAD_ADDRESS && in.base == X86_SP && in.reg != X86_SP;
		if ((copies_sp || offsets_sp) && holder == NO_REGISTER &&
		    prologue.mask == UINT64_MAX) {
			holder = copies_sp ? in.base : in.reg;
			prologue.stored = prologue.sp + in.displacement;
		}
		if (in.opcode == X86_STORE && in.in_memory && in.base == X86_SP &&
		    in.reg == holder && in.displacement >= 0) {
			prologue.stores_sp = true;
			prologue.slot = prologue.sp + in.displacement;
			break;
		}
		move_sp(&prologue, &in, sizeof(uint64_t));
	}
	return prologue;
}
