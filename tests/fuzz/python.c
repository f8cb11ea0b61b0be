/* The recorder's readers of a CPython: of its binary, and of its memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/perf/records.h"
#include "libutil/stream/python_stack.h"
#include "record/capture/runtimes/python/build.h"
#include "record/capture/runtimes/python/frames.h"
#include "tests/fuzz/targets.h"

#define IMAGE_START 0x10000000
#define IMAGE_SIZE (64 * KIB)

bool fuzz_python_binary(struct span input)
{
	CLEANUP(closep) const int fd = memfd_create("python", MFD_CLOEXEC);
	struct python_build build;
	return succeeded(io_write(fd, "python", input)) && python_build_inspect(fd, &build) &&
	       build.is_supported;
}

static bool has_sound_frames(struct span bytes)
{
	REQUIRE(bytes.size && bytes.size <= NOTE_MAX_BYTES);
	struct cursor steps = cursor_over(bytes, false);
	const uint8_t status = cursor_u8(&steps);
	uint64_t functions = 0;
	for (struct python_step step; cursor_left(&steps);) {
		REQUIRE(status <= PYTHON_TOO_DEEP && python_step_parse(&steps, &step));
		functions += step.kind == STEP_NEW_FUNCTION;
		REQUIRE(step.kind != STEP_KNOWN_FUNCTION || step.function < functions);
	}
	return functions;
}

/*
 * The input is the memory at IMAGE_START, which starts with _PyRuntime, whose first byte is the
 * minor version. The thread is our own, and its tid counts as 0 for lack of a /proc.
 */
bool fuzz_python_memory(struct span input)
{
	struct python_layout layout;
	if (!input.size || input.size > IMAGE_SIZE ||
	    !python_layout_find(*input.data, input, &layout))
		return false;
	uint8_t *image = mmap((void *)IMAGE_START, IMAGE_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	REQUIRE(image == (void *)IMAGE_START);
	memcpy(image, input.data, input.size);
	const struct python_process process = { .runtime = IMAGE_START, .layout = &layout };
	struct frame_reader *reader = frame_reader_create("no-proc");
	const bool is_accepted =
		has_sound_frames(frame_reader_read(reader, &process, (uint32_t)getpid()));
	/* Now from what it remembers, part of which no longer holds. */
	image[input.size - 1]++;
	has_sound_frames(frame_reader_read(reader, &process, (uint32_t)getpid()));
	frame_reader_destroy(reader);
	munmap(image, IMAGE_SIZE);
	return is_accepted;
}
