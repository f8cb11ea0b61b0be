/* libFuzzer's way into the target that KPROF_FUZZ_TARGET names. */
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static fuzz_target *target;
	if (!target)
		target = fuzz_start(getenv("KPROF_FUZZ_TARGET"));
	target((struct span){ data, size });
	return 0;
}
