/* The sample rings of a machine of any size, filled as the kernel would, and a recorder on them. */
#ifndef TESTS_UNIT_SIMULATED_RINGS_H
#define TESTS_UNIT_SIMULATED_RINGS_H

#include <unistd.h>

#include "record/os/registers.h"
#include "record/output/direct.h"
#include "record/output/writer.h"
#include "record/perf/samples.h"

/* Far from our own stack, so that no copy is trimmed. */
#define SIMULATED_STACK_END UINT64_C(0x10000000)

struct simulation {
	struct system system;
	struct sampling sampling;
	struct source source;
	struct event_setup setup;
	struct rings rings;
	struct double_counters doubles;
	struct preamble preamble;
	struct buffer no_tracing;
	struct capture_settings settings;
	struct destination *destination;
	struct writer *writer;
	struct samples samples;
	struct buffer record;
	uint64_t time;
};

struct simulated_machine {
	size_t ring_count;
	size_t ring_size;
	uint32_t copy_size;
	size_t cpus_for_capture; /* It decides on its threads by these. */
};

static inline void simulation_start(struct simulation *sim, struct simulated_machine machine,
				    int fd)
{
	*sim = (struct simulation){ .system = { .proc = "/proc", .cpus.count = machine.ring_count },
				    .settings.no_cache = true,
				    .time = monotonic_ns() + 3600 * NS_PER_S };
	sim->source.attr = (struct perf_event_attr){
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = UINT64_C(1) << STACK_POINTER,
		.sample_stack_user = machine.copy_size,
		.sample_id_all = 1
	};
	sim->setup = (struct event_setup){ .system = &sim->system,
					   .sampling = &sim->sampling,
					   .sources = { &sim->source, 1, 1 } };
	event_table_init(&sim->setup.events);
	struct event *event;
	if (!succeeded(event_table_add(&sim->setup.events, &sim->source.attr, &event)))
		abort();
	event_set_name(event, "simulated");
	for (size_t i = 0; i < machine.ring_count; i++)
		VECTOR_PUSH(&sim->rings.kinds[RING_SAMPLES],
			    (struct ring){
				    .control = must_calloc(1, sizeof(struct perf_event_mmap_page)),
				    .data = must_calloc(machine.ring_size, 1),
				    .size = machine.ring_size });
	sim->preamble =
		(struct preamble){ .events = &sim->setup.events, .tracing = &sim->no_tracing };
	sim->destination = direct_create(fd, "the stream", &sim->preamble);
	sim->writer = writer_create(&sim->system);
	sim->system.cpus.count = machine.cpus_for_capture;
	sim->samples =
		(struct samples){ .setup = &sim->setup,
				  .rings = &sim->rings,
				  .doubles = &sim->doubles,
				  .capture = capture_create(&sim->settings, &sim->system,
							    &sim->setup.events, sim->writer, 0) };
	if (!succeeded(writer_start(sim->writer, sim->destination, 0)))
		abort();
}

static inline void simulated_write(struct ring *ring, uint64_t at, const void *bytes, size_t size)
{
	const size_t offset = (size_t)(at % ring->size), first = MIN(size, ring->size - offset);
	memcpy((uint8_t *)ring->data + offset, bytes, first);
	memcpy((uint8_t *)ring->data, (const uint8_t *)bytes + first, size - first);
}

/* A sample of that CPU's one thread, a nanosecond after the last. False if the ring has no room. */
static inline bool simulation_sample(struct simulation *sim, uint32_t cpu, struct span stack)
{
	struct ring *ring = &sim->rings.kinds[RING_SAMPLES].items[cpu];
	const uint32_t pid = (uint32_t)getpid(), room = sim->source.attr.sample_stack_user;
	const struct sample sample = { .where = { 0, sim->time + 1, pid, pid + cpu, cpu } };
	struct buffer *head = &sim->record;
	head->size = 0;
	sample_put_head(head, event_setup_layout(&sim->setup), PERF_RECORD_MISC_USER, &sample);
	buffer_put_u64(head, PERF_SAMPLE_REGS_ABI_64);
	buffer_put_u64(head, SIMULATED_STACK_END - stack.size);
	buffer_put_u64(head, room);
	struct perf_event_header header = record_header(head->data);
	header.size = (uint16_t)(head->size + room + WORD);
	memcpy(head->data, &header, sizeof(header));
	const uint64_t at = ring->control->data_head, used = stack.size;
	if (at + header.size - ring->control->data_tail > ring->size)
		return false;
	simulated_write(ring, at, head->data, head->size);
	simulated_write(ring, at + head->size, stack.data, stack.size);
	simulated_write(ring, at + head->size + room, &used, sizeof(used));
	ring->control->data_head += header.size;
	sim->time++;
	return true;
}

/* So that nothing is dropped for pressure, however busy this machine is. */
static inline void simulation_await_writer(const struct simulation *sim)
{
	while (writer_backlog(sim->writer))
		usleep(1000);
}

/* Ends the recording, and frees everything. */
static inline struct summary simulation_finish(struct simulation *sim)
{
	struct summary summary;
	capture_finish(sim->samples.capture);
	writer_finish(sim->writer);
	if (!succeeded(
		    sim->destination->finish(sim->destination, &(struct end_fact){ 0 }, &summary)))
		abort();
	capture_destroy(sim->samples.capture);
	writer_destroy(sim->writer);
	sim->destination->destroy(sim->destination);
	samples_deinit(&sim->samples);
	VECTOR_FOR_EACH (ring, &sim->rings.kinds[RING_SAMPLES]) {
		free(ring->control);
		free((void *)ring->data);
	}
	VECTOR_FREE(&sim->rings.kinds[RING_SAMPLES]);
	event_table_deinit(&sim->setup.events);
	buffer_deinit(&sim->record);
	return summary;
}

#endif
