/*
 * replay TARGET FILE...  runs a target on each file, and says on standard error how it went.
 * replay seal FILE       writes the stream that an input of the kprof target stands for.
 */
#include <stdio.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "tests/fuzz/targets.h"

static bool seal(struct span input)
{
	CLEANUP(buffer_deinit) struct buffer stream = { 0 };
	fuzz_seal(input, &stream);
	return succeeded(io_write(STDOUT_FILENO, "the stream", buffer_span(&stream)));
}

int main(int argc, char **argv)
{
	fuzz_target *target = argc > 1 && strcmp(argv[1], "seal") == 0 ? seal : fuzz_start(argv[1]);
	for (int i = 2; i < argc; i++) {
		CLEANUP(buffer_deinit) struct buffer input = { 0 };
		CLEANUP(error_destroyp) struct error *err = io_read_file(argv[i], 64 * MIB, &input);
		if (err)
			return log_error(err);
		/* With no room to spare, a sanitizer sees a read past the end. */
		CLEANUP(freep) uint8_t *exact = must_calloc(MAX(input.size, 1), 1);
		if (input.size)
			memcpy(exact, input.data, input.size);
		fprintf(stderr, "running %s\n", argv[i]);
		const bool accepted = target((struct span){ exact, input.size });
		fprintf(stderr, "%s %s\n", accepted ? "accepted" : "refused", argv[i]);
	}
	return EXIT_SUCCESS;
}
