#include "record/perf/pinned_readers.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "libutil/os/log.h"

/* A build or a shell script soon runs its next one. */
#define LINGER NS_PER_S

static const struct ring *ring_of(const struct rings *rings, int cpu)
{
	VECTOR_FOR_EACH (ring, &rings->kinds[RING_SAMPLES]) {
		if (ring->fd == rings_fd(rings, RING_SAMPLES, cpu))
			return ring;
	}
	return NULL;
}

static void start(struct pinned_readers *readers, const struct counters *counters,
		  struct python *python)
{
	const struct event_setup *setup = counters->setup;
	readers->has_started = true;
	readers->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	last_switches_init(&readers->switches, setup->kernel, event_setup_samples_kernel(setup));
	table_init(&readers->by_ring, sizeof(struct pinned_reader *));
	VECTOR_FOR_EACH (cpu, &setup->system->cpus) {
		const struct pinned_settings settings = { .cpu = *cpu,
							  .ring = ring_of(counters->rings, *cpu),
							  .layout = event_setup_layout(setup),
							  .proc = setup->system->proc,
							  .python = python,
							  .switches = &readers->switches,
							  .wake_fd = readers->wake_fd };
		if (!settings.ring || readers->wake_fd < 0)
			continue;
		struct pinned_reader *reader = pinned_reader_create(&settings);
		if (!reader) {
			log_detail("we cannot run on CPU %d, so its samples get no Python frames",
				   *cpu);
			continue;
		}
		VECTOR_PUSH(&readers->list, reader);
		table_set_pointer(&readers->by_ring, key_number((uint64_t)settings.ring->fd),
				  reader);
	}
}

static void tell_counters(struct pinned_readers *readers, const struct counters *counters)
{
	for (; readers->counters_told < counters->list.count; readers->counters_told++) {
		const struct counter *counter = &counters->list.items[readers->counters_told];
		struct pinned_reader *reader =
			table_pointer(&readers->by_ring, key_number((uint64_t)counter->ring_fd));
		if (reader)
			pinned_reader_listen(reader, counter->fd, readers->is_on);
	}
}

static void hand_over(struct pinned_readers *readers, struct capture *capture)
{
	VECTOR_FOR_EACH (reader, &readers->list) {
		readers->notes.size = 0;
		pinned_reader_take(*reader, &readers->notes);
		struct cursor run = cursor_over(buffer_span(&readers->notes), false);
		for (struct span note; record_next(&run, &note);)
			capture_python_note(capture, note);
	}
}

bool pinned_readers_poll(struct pinned_readers *readers, const struct counters *counters,
			 struct capture *capture)
{
	/* Most machines have an interpreter somewhere, which mostly sleeps. */
	struct python *python =
		capture_python(capture, counters->setup->sampling->target.kind == TARGET_SYSTEM);
	if (!python && !readers->has_started)
		return false;
	if (!readers->has_started)
		start(readers, counters, python);
	const uint64_t now = monotonic_ns();
	if (python)
		readers->needed_at = now;
	const bool changes = readers->is_on != (now < readers->needed_at + LINGER);
	if (changes) {
		readers->is_on = !readers->is_on;
		readers->counters_told = 0;
	}
	tell_counters(readers, counters);
	hand_over(readers, capture);
	last_switches_tidy(&readers->switches, now);
	return changes;
}

int pinned_readers_fd(const struct pinned_readers *readers, int ring_fd)
{
	return readers->is_on && table_find(&readers->by_ring, key_number((uint64_t)ring_fd)) ?
		       readers->wake_fd :
		       ring_fd;
}

void pinned_readers_acknowledge(const struct pinned_readers *readers)
{
	eventfd_t count;
	if (readers->is_on)
		eventfd_read(readers->wake_fd, &count);
}

void pinned_readers_finish(struct pinned_readers *readers, struct capture *capture)
{
	hand_over(readers, capture);
	VECTOR_FOR_EACH (reader, &readers->list)
		pinned_reader_destroy(*reader);
	VECTOR_FREE(&readers->list);
	if (readers->has_started) {
		last_switches_deinit(&readers->switches);
		table_deinit(&readers->by_ring);
		close(readers->wake_fd);
	}
	buffer_deinit(&readers->notes);
	*readers = (struct pinned_readers){ 0 };
}
