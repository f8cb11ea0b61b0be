#include "record/capture/bpf_programs.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "libutil/os/io.h"

#define MAX_FUNCTIONS 256
#define TAG_SIZE 8

enum command { NEXT_PROGRAM = 11, OPEN_PROGRAM = 13, DESCRIBE = 15 };

/* The kernel's struct bpf_prog_info, as of Linux 5.0. */
struct program_info {
	uint8_t before_name[64];
	char name[16];
	uint8_t before_counts[24];
	uint32_t address_count;
	uint32_t size_count;
	uint64_t addresses;
	uint64_t sizes;
	uint8_t before_tags[52];
	uint32_t tag_count;
	uint64_t tags;
};

struct function_lists {
	uint64_t addresses[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][TAG_SIZE];
};

static int bpf(enum command command, void *arguments, size_t size)
{
	return (int)syscall(SYS_bpf, command, arguments, size);
}

static void put_program(int fd, const struct sample_layout *layout, const struct sample_id *where,
			struct buffer *out)
{
	struct function_lists lists = { 0 };
	struct program_info info = { .address_count = MAX_FUNCTIONS,
				     .size_count = MAX_FUNCTIONS,
				     .tag_count = MAX_FUNCTIONS,
				     .addresses = (uintptr_t)lists.addresses,
				     .sizes = (uintptr_t)lists.sizes,
				     .tags = (uintptr_t)lists.tags };
	struct {
		uint32_t fd, size;
		uint64_t info;
	} request = { (uint32_t)fd, sizeof(info), (uintptr_t)&info };
	if (bpf(DESCRIBE, &request, sizeof(request)) < 0)
		return;
	/* A program that is interpreted has no size, and a hidden address is 0. */
	for (size_t i = 0; i < MAX_FUNCTIONS && lists.addresses[i] && lists.sizes[i]; i++) {
		const size_t start = record_begin(out, PERF_RECORD_KSYMBOL, 0);
		buffer_put_u64(out, lists.addresses[i]);
		buffer_put_u32(out, lists.sizes[i]);
		buffer_put_u16(out, PERF_RECORD_KSYMBOL_TYPE_BPF);
		buffer_put_u16(out, 0);
		buffer_put_text(out, "bpf_prog_");
		for (size_t byte = 0; byte < TAG_SIZE; byte++)
			buffer_printf(out, "%02x", lists.tags[i][byte]);
		if (*info.name)
			buffer_printf(out, "_%.*s", (int)sizeof(info.name), info.name);
		buffer_put_u8(out, 0);
		record_pad(out, start);
		sample_id_put(out, layout, where);
		record_finish(out, start);
	}
}

void bpf_programs_put(const struct sample_layout *layout, const struct sample_id *where,
		      struct buffer *out)
{
	struct {
		uint32_t id, next_id;
	} walk = { 0 };
	while (bpf(NEXT_PROGRAM, &walk, sizeof(walk)) == 0) {
		walk.id = walk.next_id;
		CLEANUP(closep) const int fd = bpf(OPEN_PROGRAM, &walk.id, sizeof(walk.id));
		if (fd >= 0)
			put_program(fd, layout, where, out);
	}
}
