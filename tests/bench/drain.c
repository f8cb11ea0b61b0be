/*
 * drain CPUS: empties 256 simulated rings of stack copies, as a recorder that counts so many CPUs.
 * Prints the samples, the nanoseconds that the sampling thread must spend itself, and those that
 * the passes took in all.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/simulated_rings.h"

#define RINGS 256
#define RING_SIZE (2 * MIB)
#define PASSES 48
/* A ring wakes the recorder when it is an eighth full. */
#define SAMPLES_A_PASS 4
/* About as in the compiler, whose copies have 5 KB on average, of which 2.3 are new. */
#define DEEPEST (8 * KIB)
#define UNCHANGED (3 * KIB)

static void fill_rings(struct simulation *sim)
{
	static uint64_t words[DEEPEST / WORD];
	for (uint32_t i = 0; i < RINGS * SAMPLES_A_PASS; i++) {
		const size_t size =
			UNCHANGED + (size_t)random() % (DEEPEST - UNCHANGED) / WORD * WORD;
		const size_t first = (DEEPEST - size) / WORD;
		for (size_t word = first; word < (DEEPEST - UNCHANGED) / WORD; word += 8)
			words[word] = (uint64_t)random();
		simulation_sample(sim, i % RINGS, (struct span){ (uint8_t *)&words[first], size });
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	static struct simulation sim;
	const size_t cpus = strtoul(argv[1], NULL, 10);
	simulation_start(&sim, (struct simulated_machine){ RINGS, RING_SIZE, 63 * KIB, cpus },
			 open("/dev/null", O_WRONLY | O_CLOEXEC));
	uint64_t own = 0, elapsed = 0;
	for (int pass = 0; pass < PASSES; pass++) {
		fill_rings(&sim);
		const uint64_t started = monotonic_ns(), used = thread_cpu_ns();
		samples_refresh(&sim.samples);
		samples_move(&sim.samples, sim.time);
		own += thread_cpu_ns() - used;
		samples_end_pass(&sim.samples);
		elapsed += monotonic_ns() - started;
		simulation_await_writer(&sim);
	}
	const struct summary summary = simulation_finish(&sim);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", summary.samples, own, elapsed);
	return summary.samples != (uint64_t)RINGS * SAMPLES_A_PASS * PASSES ||
	       summary.totals.dropped_stacks;
}
