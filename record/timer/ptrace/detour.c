#include "record/timer/ptrace/detour.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "record/os/memory.h"

/* What x86-64 code may use below its stack pointer. */
#define RED_ZONE 128
#define STACK_ALIGNMENT 16
#define CODE_ROOM 64

/* ptrace writes where the program itself may not, and gives it a copy of the page of its own. */
static bool poke(const struct tracee *tracee, uint64_t address, struct span bytes)
{
	for (size_t at = 0; at < bytes.size; at += sizeof(long)) {
		long word = 0;
		memcpy(&word, bytes.data + at, MIN(sizeof(word), bytes.size - at));
		if (ptrace(PTRACE_POKEDATA, tracee->tid, (uintptr_t)(address + at), word) < 0)
			return false;
	}
	return true;
}

static uint64_t word_at(const struct detour *detour, const uint8_t *bytes)
{
	uint32_t narrow;
	uint64_t wide;
	if (detour->registers.word_size == sizeof(narrow)) {
		memcpy(&narrow, bytes, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, bytes, sizeof(wide));
	return wide;
}

bool detour_read_words(const struct detour *detour, uint64_t address, uint64_t *words, size_t count)
{
	const size_t word_size = detour->registers.word_size;
	if (memory_read(detour->tracee.proc, detour->tracee.tid, address, words,
			count * word_size) != count * word_size)
		return false;
	for (size_t i = count; i--;)
		words[i] = word_at(detour, (const uint8_t *)words + i * word_size);
	return true;
}

void detour_put_words(const struct detour *detour, struct buffer *out, const uint64_t *words,
		      size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (detour->registers.word_size == sizeof(uint32_t))
			buffer_put_u32(out, (uint32_t)words[i]);
		else
			buffer_put_u64(out, words[i]);
	}
}

static uint64_t find_vdso(const struct detour *detour)
{
	CLEANUP(freep) char *path =
		must_format("%s/%u/auxv", detour->tracee.proc, detour->tracee.tid);
	CLEANUP(buffer_deinit) struct buffer vector = { 0 };
	succeeded(io_read_file(path, 4 * KIB, &vector));
	const size_t word_size = detour->registers.word_size;
	for (size_t at = 0; at + 2 * word_size <= vector.size; at += 2 * word_size) {
		if (word_at(detour, vector.data + at) == AT_SYSINFO_EHDR)
			return word_at(detour, vector.data + at + word_size);
	}
	return 0;
}

/* The section headers end the image, and zeros fill the rest of its last page. 0 if it is full. */
static uint64_t find_room(const struct detour *detour)
{
	const uint64_t vdso = find_vdso(detour);
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} head;
	if (memory_read(detour->tracee.proc, detour->tracee.tid, vdso, &head, sizeof(head)) !=
		    sizeof(head) ||
	    memcmp(&head, ELFMAG, SELFMAG) != 0)
		return 0;
	const uint64_t size =
		head.wide.e_ident[EI_CLASS] == ELFCLASS32 ?
			head.narrow.e_shoff + head.narrow.e_shnum * sizeof(Elf32_Shdr) :
			head.wide.e_shoff + head.wide.e_shnum * sizeof(Elf64_Shdr);
	const uint64_t room = ALIGN_UP(size, (uint64_t)getpagesize()) - CODE_ROOM;
	return room >= size ? vdso + room : 0;
}

static uint64_t place_code(const struct detour *detour)
{
	static const uint8_t unused[CODE_ROOM];
	const struct span code = cpu_detour_code(&detour->registers);
	const uint64_t room = find_room(detour);
	uint8_t found[CODE_ROOM];
	if (memory_read(detour->tracee.proc, detour->tracee.tid, room, found, sizeof(found)) !=
	    sizeof(found))
		return 0;
	const bool is_there = memcmp(found, code.data, code.size) == 0;
	const bool is_free = memcmp(found, unused, sizeof(unused)) == 0;
	return is_there || (is_free && poke(&detour->tracee, room, code)) ? room : 0;
}

uint64_t detour_data_address(const struct detour *detour, size_t size)
{
	return (detour->registers.sp - RED_ZONE - size) / STACK_ALIGNMENT * STACK_ALIGNMENT;
}

bool detour_enter(struct detour *detour, const struct system_call *call, struct span data,
		  uint64_t base)
{
	if (!detour->code)
		detour->code = place_code(detour);
	CLEANUP(buffer_deinit) struct buffer stack = { 0 };
	cpu_put_detour_frame(&stack, &detour->registers, base);
	buffer_put_zeros(&stack, ALIGN_UP(stack.size, STACK_ALIGNMENT) - stack.size);
	const uint64_t frame = detour_data_address(detour, data.size) - stack.size;
	buffer_put_span(&stack, data);
	return detour->code && poke(&detour->tracee, frame, buffer_span(&stack)) &&
	       cpu_enter_detour(&detour->tracee, &detour->registers, detour->code, frame, call);
}
