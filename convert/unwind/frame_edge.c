#include "convert/unwind/frame_edge.h"

#include "convert/unwind/cpu/x86_decode.h"

#define REGISTER_COUNT 16
#define MAX_INSTRUCTIONS 256
#define MAX_BRANCHES 24
#define MAX_TARGETS 96
#define MAX_STORES 16
/* A shorter one is to the rest of the function, beyond the window. */
#define LONGEST_OWN_JUMP 16384
/* Where the stack pointer goes when it is moved by an amount that we do not know. */
#define LOST_SP_DISTANCE (UINT64_C(1) << 32)

struct value {
	uint64_t number;
	bool is_known;
};

/* One way through the code. */
struct path {
	uint64_t pc;
	struct value registers[REGISTER_COUNT]; /* By their numbers in instructions. */
	struct store {
		uint64_t address;
		struct value value;
	} stores[MAX_STORES];
	size_t store_count;
	bool has_set_fp;
	uint64_t frame; /* The first that it has made, or 0. */
};

struct caller {
	struct value pc, sp, fp;
	bool is_bare; /* It has no frame: its own return address is at `sp`. */
};

struct runner {
	const struct frame_state *state;
	const struct elf_image *image; /* If NULL, the code is in `window`. */
	struct span window;
	uint64_t start; /* Of the image or the window. */
	struct path branches[MAX_BRANCHES];
	size_t branch_count;
	uint64_t targets[MAX_TARGETS];
	size_t target_count;
	unsigned budget;
	struct caller returned_to, of_new_frame, of_tail_call;
	bool needs_frame; /* It calls, or has its variables at the frame pointer. */
	bool jumps_away;
};

static struct value known(uint64_t number)
{
	return (struct value){ number, true };
}

static struct value moved(struct value value, int64_t by)
{
	return (struct value){ value.number + (uint64_t)by, value.is_known };
}

static struct value value_of(const struct path *path, uint8_t number)
{
	return number < REGISTER_COUNT ? path->registers[number] : (struct value){ 0 };
}

static const struct store *find_store(const struct path *path, uint64_t address)
{
	for (size_t i = path->store_count; i--;) {
		if (path->stores[i].address == address)
			return &path->stores[i];
	}
	return NULL;
}

static struct value load(const struct runner *r, const struct path *path, struct value at)
{
	struct value value = { 0 };
	const struct store *store = at.is_known ? find_store(path, at.number) : NULL;
	if (store)
		return store->value;
	value.is_known = at.is_known && !frame_read(r->state, at.number, &value.number);
	return value;
}

/* The caller sees to it that there is room. */
static void store(struct path *path, struct value at, struct value value)
{
	if (!at.is_known)
		return;
	const struct store *earlier = find_store(path, at.number);
	const size_t index = earlier ? (size_t)(earlier - path->stores) : path->store_count++;
	path->stores[index] = (struct store){ at.number, value };
}

static void assign(struct path *path, uint8_t number, struct value value)
{
	if (number == X86_SP && !value.is_known)
		value = moved(path->registers[X86_SP], -(int64_t)LOST_SP_DISTANCE);
	if (number < REGISTER_COUNT)
		path->registers[number] = value;
}

static void push(struct path *path, struct value value)
{
	path->registers[X86_SP].number -= WORD;
	store(path, path->registers[X86_SP], value);
}

static void pop(const struct runner *r, struct path *path, uint8_t number)
{
	const struct value value = load(r, path, path->registers[X86_SP]);
	path->registers[X86_SP].number += WORD;
	assign(path, number, value);
}

/* The general register that one of the usual other instructions writes, or NO_REGISTER. */
static uint8_t target_of_other(const struct x86_instruction *in)
{
	const uint8_t operand = in->in_memory ? NO_REGISTER : in->base, operation = in->reg & 7;
	switch (in->opcode) {
	case 0x01 ... 0x33: /* From add to xor, on whole words, in either direction. */
		return (in->opcode & 5) != 1 ? NO_REGISTER : in->opcode & 2 ? in->reg : operand;
	case 0x63: /* movsxd */
	case 0x69: /* imul */
	case 0x6b:
	case 0x1af:
	case 0xb8 ... 0xbf:   /* mov of a constant */
	case 0x140 ... 0x14f: /* cmov */
	case 0x1b6 ... 0x1b7: /* movzx */
	case 0x1be ... 0x1bf: /* movsx */
		return in->reg;
	case 0xc7: /* mov of a constant */
	case 0xc1: /* Shifts. */
	case 0xd1:
	case 0xd3:
		return operand;
	case 0xf7: /* not and neg */
		return operation == 2 || operation == 3 ? operand : NO_REGISTER;
	case X86_INDIRECT: /* inc and dec */
		return operation < X86_INDIRECT_CALL ? operand : NO_REGISTER;
	default:
		return NO_REGISTER;
	}
}

/* Follows what can move a return address, the stack pointer or the frame pointer. */
static void execute(const struct runner *r, struct path *path, const struct x86_instruction *in)
{
	const struct value none = { 0 },
			   address = moved(value_of(path, in->base), in->displacement);
	const uint8_t written = in->in_memory ? NO_REGISTER : in->base, operation = in->reg & 7;
	switch (in->opcode) {
	case X86_PUSH ... X86_PUSH + 7:
		push(path, value_of(path, in->reg));
		break;
	case X86_INDIRECT:
		if (operation == X86_INDIRECT_PUSH)
			push(path, in->in_memory ? load(r, path, address) : address);
		else
			assign(path, target_of_other(in), none);
		break;
	case X86_PUSH_WORD:
	case X86_PUSH_BYTE:
	case X86_PUSH_FLAGS:
		push(path, none);
		break;
	case X86_POP ... X86_POP + 7:
		pop(r, path, in->reg);
		break;
	case X86_POP_MEMORY:
	case X86_POP_FLAGS:
		pop(r, path, NO_REGISTER);
		break;
	case X86_LEAVE:
		assign(path, X86_SP, path->registers[X86_BP]);
		pop(r, path, X86_BP);
		break;
	case X86_WITH_WORD:
	case X86_WITH_BYTE:
		path->has_set_fp |= written == X86_BP && operation == X86_WITH_ADD;
		if (operation == X86_WITH_ADD || operation == X86_WITH_SUBTRACT)
			assign(path, written,
			       moved(address, operation ? -(int64_t)in->immediate : in->immediate));
		else if (operation != X86_WITH_COMPARE)
			assign(path, written, none);
		break;
	case X86_STORE:
		path->has_set_fp |= written == X86_BP && in->reg == X86_SP;
		if (in->in_memory && (in->base == X86_SP || in->base == X86_BP))
			store(path, address, value_of(path, in->reg));
		assign(path, written, value_of(path, in->reg));
		break;
	case X86_LOAD:
		path->has_set_fp |= in->reg == X86_BP && written == X86_SP;
		assign(path, in->reg, in->in_memory ? load(r, path, address) : address);
		break;
	case X86_LOAD_ADDRESS:
		path->has_set_fp |= in->reg == X86_BP && in->base == X86_SP;
		assign(path, in->reg, address);
		break;
	case X86_EXCHANGE:
		assign(path, in->reg, none);
		assign(path, written, none);
		break;
	default:
		assign(path, target_of_other(in), none);
	}
}

/* The stack pointer is known only if the return address still lies where the call put it. */
static struct caller caller_at(const struct runner *r, const struct path *path, uint64_t slot,
			       struct value fp)
{
	return (struct caller){
		load(r, path, known(slot)), { slot + WORD, !find_store(path, slot) }, fp, false
	};
}

/* HotSpot's leaves set the frame pointer in two steps, of which the second is an add. */
static void note_new_frame(struct runner *r, struct path *path, const struct x86_instruction *next)
{
	const bool is_half_set = (next->opcode == X86_WITH_WORD || next->opcode == X86_WITH_BYTE) &&
				 !next->in_memory && next->base == X86_BP;
	const struct value fp = path->registers[X86_BP];
	if (!path->has_set_fp || is_half_set || path->frame || !fp.is_known)
		return;
	path->frame = fp.number;
	if (!r->of_new_frame.pc.is_known)
		r->of_new_frame = caller_at(r, path, fp.number + WORD, load(r, path, fp));
}

static void note_return(struct runner *r, const struct path *path)
{
	const struct value fp = path->registers[X86_BP];
	r->returned_to = caller_at(r, path, path->registers[X86_SP].number, fp);
	/* It has made a frame for its caller, as V8's prologue for baseline code does. */
	if (path->frame && fp.is_known && fp.number == path->frame) {
		r->returned_to.sp = known(fp.number + WORD);
		r->returned_to.fp = load(r, path, fp);
		r->returned_to.is_bare = true;
	}
}

/*
 * A jump may stay in its function, so it counts as a call only if the code has just put the return
 * address in place. HotSpot's interpreter pushes and then jumps through memory for other reasons.
 */
static void note_jump_away(struct runner *r, const struct path *path,
			   const struct x86_instruction *in)
{
	const uint64_t sp = path->registers[X86_SP].number;
	r->jumps_away |= in->opcode == X86_INDIRECT || llabs(in->immediate) > LONGEST_OWN_JUMP ||
			 path->registers[X86_BP].number != r->state->registers[r->state->arch->fp];
	const bool may_be_call =
		in->opcode == X86_INDIRECT && !in->in_memory && (r->image || !r->needs_frame);
	if (may_be_call && !path->frame && find_store(path, sp) && !r->of_tail_call.pc.is_known)
		r->of_tail_call = caller_at(r, path, sp, path->registers[X86_BP]);
}

static struct span code_at(const struct runner *r, uint64_t pc)
{
	if (r->image)
		return elf_image_bytes_at(r->image, pc - r->start);
	const uint64_t offset = pc - r->start;
	return offset < r->window.size ?
		       (struct span){ r->window.data + offset, r->window.size - (size_t)offset } :
		       (struct span){ 0 };
}

/* False if some path has gone there before. */
static bool enter(struct runner *r, uint64_t target)
{
	for (size_t i = 0; i < r->target_count; i++) {
		if (r->targets[i] == target)
			return false;
	}
	if (r->target_count == MAX_TARGETS)
		return false;
	r->targets[r->target_count++] = target;
	return true;
}

/* False if the path ends here. */
static bool take(struct runner *r, struct path *path, const struct x86_instruction *in)
{
	const uint64_t target = path->pc + (uint64_t)in->immediate;
	const int operation = in->opcode == X86_INDIRECT ? in->reg & 7 : -1;
	const bool jumps = in->opcode == X86_JUMP || in->opcode == X86_JUMP_SHORT;
	if (in->opcode == X86_RETURN || in->opcode == X86_RETURN_AND_POP) {
		note_return(r, path);
		return false;
	}
	if (in->opcode == X86_CALL || operation == X86_INDIRECT_CALL) {
		r->needs_frame = true;
		return false;
	}
	if (operation == X86_INDIRECT_JUMP || (jumps && !code_at(r, target).size)) {
		note_jump_away(r, path, in);
		return false;
	}
	if (jumps) {
		path->pc = target;
		return enter(r, target);
	}
	if (!x86_is_branch(in->opcode)) {
		r->needs_frame |= in->in_memory && in->base == X86_BP && in->displacement < 0;
		execute(r, path, in);
		return path->store_count < MAX_STORES;
	}
	if (r->branch_count < MAX_BRANCHES && code_at(r, target).size && enter(r, target)) {
		r->branches[r->branch_count] = *path;
		r->branches[r->branch_count++].pc = target;
	}
	return enter(r, path->pc);
}

static void follow(struct runner *r, struct path path)
{
	for (struct x86_instruction in; r->budget && x86_decode(code_at(r, path.pc), true, &in);) {
		r->budget--;
		note_new_frame(r, &path, &in);
		path.pc += in.size;
		if (!take(r, &path, &in))
			return;
	}
}

static void run(struct runner *r)
{
	static const uint8_t in_dwarf[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct frame_state *state = r->state;
	struct path first = { .pc = state->registers[state->arch->pc] };
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		first.registers[i] = (struct value){ state->registers[in_dwarf[i]],
						     frame_knows(state, in_dwarf[i]) };
	follow(r, first);
	while (r->branch_count && !r->returned_to.pc.is_known)
		follow(r, r->branches[--r->branch_count]);
}

static bool step_to(const struct code_view *view, const struct code_place *place,
		    const struct caller *caller, struct frame_state *state)
{
	const struct arch *arch = state->arch;
	const uint64_t sp = state->registers[arch->sp];
	uint64_t target;
	if (!caller->pc.is_known || !caller->fp.is_known ||
	    code_place_judge(view, arch, place, caller->pc.number, &target) == NOT_A_RETURN)
		return false;
	state->known = 0;
	frame_set(state, arch->fp, caller->fp.number);
	frame_return(state, caller->pc.number, caller->sp.is_known ? caller->sp.number : sp);
	if (!caller->sp.is_known)
		frame_forget(state, arch->sp);
	state->bare_sp = caller->is_bare ? caller->sp.number : 0;
	return true;
}

/* Code that was freed before the recorder read it is filled with traps or zeros. */
static bool can_have_run(struct span code)
{
	struct x86_instruction in;
	return x86_decode(code, true, &in) && (code.data[0] || code.data[1]);
}

enum edge frame_edge_step(const struct code_view *view, const struct code_place *place,
			  struct frame_state *state)
{
	if (state->arch != &arch_x86_64 || state->is_return)
		return EDGE_UNKNOWN;
	const uint64_t pc = state->registers[state->arch->pc];
	uint64_t start = pc - place->address;
	const struct span window =
		place->image ? (struct span){ 0 } :
			       code_windows_find(&view->rules->model->code_windows,
						 view->process->pid, pc, view->time, &start);
	if (!place->image && pc - start >= window.size)
		return EDGE_UNKNOWN;
	/* Its arrays are large, and are not read before they are written. */
	struct runner r;
	r.state = state;
	r.image = place->image;
	r.window = window;
	r.start = start;
	r.branch_count = r.target_count = 0;
	r.budget = MAX_INSTRUCTIONS;
	r.returned_to = r.of_new_frame = r.of_tail_call = (struct caller){ 0 };
	r.needs_frame = r.jumps_away = false;
	if (!can_have_run(code_at(&r, pc)))
		return EDGE_UNKNOWN;
	run(&r);
	const struct caller *caller = r.returned_to.pc.is_known	 ? &r.returned_to :
				      r.of_new_frame.pc.is_known ? &r.of_new_frame :
								   &r.of_tail_call;
	if (step_to(view, place, caller, state))
		return EDGE_FOUND;
	return !caller->pc.is_known && (r.needs_frame || !r.jumps_away) ? EDGE_FAR : EDGE_UNKNOWN;
}
