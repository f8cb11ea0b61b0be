/* The recorder's handling of bytes: rings, stack copies, /proc's text and the flight recorder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "record/capture/stack_top.h"
#include "record/history/keep_last.h"
#include "record/os/proc.h"
#include "record/output/direct.h"
#include "record/output/stack_delta.h"
#include "record/output/writer.h"
#include "record/perf/double_counters.h"
#include "record/perf/kernel/ring.h"
#include "tests/unit/fake_tree.h"
#include "tests/unit/simulated_rings.h"

static size_t random_below(size_t limit)
{
	return (size_t)random() % limit;
}

static void scramble(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)random();
}

static void test_records_survive_the_wrap(void **state)
{
	(void)state;
	struct perf_event_mmap_page control = { 0 };
	uint8_t data[256], record[96];
	struct ring ring = { .control = &control, .data = data, .size = sizeof(data) };
	CLEANUP(buffer_deinit) struct buffer scratch = { 0 };
	for (int turn = 0; turn < 1000; turn++) {
		const struct perf_event_header header = { .size = (uint16_t)(8 + 8 * random_below(
											     12)) };
		scramble(record, sizeof(record));
		memcpy(record, &header, sizeof(header));
		for (size_t i = 0; i < header.size; i++)
			data[control.data_head++ % sizeof(data)] = record[i];
		struct span got = { 0 };
		assert_false(ring_peek(&ring, &scratch, &got));
		ring_refresh(&ring);
		assert_true(ring_peek(&ring, &scratch, &got));
		assert_int_equal(got.size, header.size);
		assert_memory_equal(got.data, record, got.size);
		ring_skip(&ring, got);
		assert_int_equal(ring_release(&ring, 200), header.size + 200U > sizeof(data));
		assert_int_equal(control.data_tail, control.data_head);
	}
}

/* Appends the bodies of a stream's blocks of one type. */
static void read_blocks(struct span bytes, enum block_type type, struct buffer *out)
{
	struct cursor c = cursor_over(bytes, false);
	struct stream_header stream;
	assert_true(stream_header_parse(cursor_bytes(&c, STREAM_HEADER_SIZE), &stream));
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	CLEANUP(buffer_deinit) struct buffer scratch = { 0 };
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	while (cursor_left(&c)) {
		struct block_header header;
		assert_true(
			block_header_parse(&stream, cursor_bytes(&c, BLOCK_HEADER_SIZE), &header));
		assert_true(block_decode(&stream, &header, cursor_bytes(&c, header.stored_size),
					 zstd, &scratch, &body));
		if (header.type == type)
			buffer_put_span(out, buffer_span(&body));
	}
	ZSTD_freeDCtx(zstd);
}

static void assert_same_bytes(const struct buffer *got, const struct buffer *expected)
{
	assert_int_equal(got->size, expected->size);
	assert_true(got->size && memcmp(got->data, expected->data, got->size) == 0);
}

/* A sample with a word before its copy field and a word after it. */
static void put_sample(struct buffer *out, struct span stack, size_t room)
{
	const size_t start = record_begin(out, PERF_RECORD_SAMPLE, 0);
	buffer_put_u64(out, 111);
	buffer_put_u64(out, room);
	if (room) {
		buffer_put_span(out, stack);
		buffer_put_zeros(out, room - stack.size);
		buffer_put_u64(out, stack.size);
	}
	buffer_put_u64(out, 222);
	record_finish(out, start);
}

/* Three threads, two of which share a slot, whose stacks change a little and move a lot. */
static void pack_random_sample(struct stack_delta *delta, struct buffer *expected)
{
	enum { ROOM = 16384, FIELD_FROM = 16 };
	static uint8_t stacks[3][2 * ROOM];
	const size_t thread = random_below(3);
	scramble(stacks[thread] + random_below(2 * ROOM - 64), random_below(64));
	const size_t sp = random_below(ROOM);
	const struct span stack = { stacks[thread] + sp, random_below(8) ? random_below(ROOM) : 0 };
	const bool is_dropped = !random_below(20);
	CLEANUP(buffer_deinit) struct buffer record = { 0 };
	put_sample(&record, stack, ROOM);
	const struct stack_copy copy = { .tid = (uint32_t)(thread * DELTA_THREADS / 2),
					 .address = 0x7000 + sp,
					 .bytes = stack,
					 .field_from = FIELD_FROM,
					 .field_to = record.size - 8 };
	if (random_below(10)) {
		stack_delta_put_sample(delta, buffer_span(&record), &copy, is_dropped);
		put_sample(expected, stack, is_dropped ? 0 : MAX(ALIGN_UP(stack.size, 8), 8));
		return;
	}
	struct stack_copy inside = copy;
	inside.bytes.data = record.data + FIELD_FROM + 8;
	stack_delta_put_around(delta, buffer_span(&record), &inside);
	buffer_put_span(expected, buffer_span(&record));
}

static void test_packed_copies_expand_to_the_trimmed_ones(void **state)
{
	(void)state;
	CLEANUP(stack_delta_deinit) struct stack_delta delta = { 0 };
	CLEANUP(buffer_deinit) struct buffer expected = { 0 };
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	struct stream_writer stream;
	struct block block = { 0 };
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	stream_begin(&stream, &bytes);
	for (int blocks = 0; blocks < 4; blocks++) {
		while (!stack_delta_is_full(&delta))
			pack_random_sample(&delta, &expected);
		CLEANUP(buffer_deinit) struct buffer body = { 0 };
		assert_int_equal(stack_delta_take(&delta, &body), BLOCK_REPEATS);
		block_fill(&block, zstd, BLOCK_SAMPLES, BLOCK_REPEATS, buffer_span(&body));
		stream_put_block(&stream, &block, &bytes);
	}
	ZSTD_freeCCtx(zstd);
	buffer_deinit(&block.body);
	CLEANUP(buffer_deinit) struct buffer got = { 0 };
	read_blocks(buffer_span(&bytes), BLOCK_SAMPLES, &got);
	assert_same_bytes(&got, &expected);
}

static void test_lines_of_a_maps_file(void **state)
{
	(void)state;
	static const struct {
		const char *line;
		const char *path; /* NULL if the line is to be skipped. */
	} cases[] = {
		{ "1000-3000 r-xp 00002000 fe:01 77     /opt/my app (deleted)",
		  "/opt/my app (deleted)" },
		{ "1000-3000 rwxs 00002000 fe:01 77 /a\\012b ", "/a\nb " },
		{ "1000-3000 r-xp 00002000 fe:01 77 ", "//anon" },
		{ "1000-3000 r--p 00002000 fe:01 77 /data", NULL },
		{ "3000-1000 r-xp 00002000 fe:01 77 /backwards", NULL },
		{ "1000-3000 r-x", NULL },
		{ "", NULL },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(freep) char *line = must_strdup(cases[i].line);
		struct mmap_record mmap;
		assert_int_equal(proc_parse_code_mapping(line, &mmap), cases[i].path != NULL);
		if (!cases[i].path)
			continue;
		assert_string_equal(mmap.path, cases[i].path);
		assert_true(mmap.start == 0x1000 && mmap.length == 0x2000 && mmap.offset == 0x2000);
		assert_true(mmap.mark.major == 0xfe && mmap.mark.minor == 1 &&
			    mmap.mark.inode == 77);
	}
}

static void test_where_a_stack_is_trimmed(void **state)
{
	(void)state;
	char *proc = fake_tree_create();
	fake_tree_write(
		proc, "7/task/7/stat",
		"7 (a) R (b) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 0 0 0 0 0 1048576 0 0\n");
	uint64_t words[512] = { [100] = AT_PAGESZ,
				(uint64_t)getpagesize(),
				AT_CLKTCK,
				(uint64_t)sysconf(_SC_CLK_TCK) };
	const struct span bytes = { (const uint8_t *)words, sizeof(words) };
	static const struct {
		uint32_t tid;
		uint64_t time, address;
		size_t kept;
	} cases[] = {
		{ 7, 1, MIB - 64, 72 },			   /* Up to the argument count. */
		{ 7, 1, MIB + 64, 0 },			   /* Among the strings. */
		{ 7, UINT64_MAX, MIB / 2, sizeof(words) }, /* Deep down, or another thread's. */
		{ 7, 1, MIB / 2, 800 },			   /* Perhaps of an earlier program. */
		{ 8, 1, MIB - 64, 800 },		   /* The process is gone. */
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stack_top top = { 0 };
		const struct stack_read stack = { cases[i].tid, cases[i].time, cases[i].address,
						  bytes };
		assert_int_equal(stack_top_trim(&top, proc, &stack), cases[i].kept);
	}
	assert_int_equal(fake_tree_destroy(proc), 0);
}

static void test_the_first_counter_of_a_thread_wins(void **state)
{
	(void)state;
	const struct system system = { .all_cpus = { (int[]){ 0, 1 }, 2, 2 } };
	const struct sampling sampling = { .target.kind = TARGET_ATTACHED };
	const struct event_setup setup = { .system = &system,
					   .sampling = &sampling,
					   .sources = { &(struct source){ .ring = RING_SAMPLES }, 1,
							1 } };
	CLEANUP(double_counters_deinit) struct double_counters seen;
	CLEANUP(table_deinit) struct table doubled;
	table_init(&doubled, 0);
	double_counters_init(&seen, &setup, &doubled);
	const struct counter_kind kind = { .ring = RING_SAMPLES };
	const struct sample_id own = { .id = 1, .tid = 7 }, inherited = { .id = 2, .tid = 7 };
	assert_false(double_counters_has(&seen, kind, &own));
	assert_true(double_counters_has(&seen, kind, &inherited));
	assert_false(double_counters_has(&seen, kind, &own));
	assert_false(double_counters_has(&seen, kind,
					 &(struct sample_id){ .id = 4, .tid = 7, .cpu = 1 }));
	assert_true(doubled.count == 1 && table_find(&doubled, key_number(inherited.id)));
	double_counters_forget_thread(&seen, 7);
	assert_false(double_counters_has(&seen, kind, &inherited));

	CLEANUP(tasks_deinit) struct tasks tasks;
	tasks_init(&tasks, NULL, NULL);
	tasks_thread(&tasks, 7, 7);
	for (uint32_t gone = 100; gone < 5000; gone++)
		double_counters_has(&seen, kind, &(struct sample_id){ .id = 1, .tid = gone });
	double_counters_tidy(&seen, &tasks);
	assert_int_equal(seen.winners.count, 1);
	assert_true(double_counters_has(&seen, kind, &own));
}

/* The name that one more run gives the address; "" if none. */
static void assert_kernel_name(const char *top, uint64_t boot, uint64_t address, const char *name)
{
	CLEANUP(kernel_names_deinit) struct kernel_names names;
	kernel_names_init(&names, top);
	names.store = (struct kallsyms_store){ top, MIB, key_number(boot) };
	VECTOR_PUSH(&names.unnamed, address);
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	kernel_names_take(&names, &body);
	struct cursor c = cursor_over(buffer_span(&body), false);
	struct symbol symbol;
	symbol_fact_parse(&c, &symbol);
	assert_string_equal(symbol.name, name);
}

static void test_kallsyms_is_read_once_a_boot(void **state)
{
	(void)state;
	char *top = fake_tree_create();
	fake_tree_write(top, "kallsyms", "1000 T one\n1100 T two\n1200 T _etext\n9000 t far [m]\n");
	assert_kernel_name(top, 1, 0x1010, "one");
	fake_tree_write(top, "kallsyms", "1000 T other\n1200 T _etext\n");
	assert_kernel_name(top, 1, 0x1010, "one");
	assert_kernel_name(top, 1, 0x11ff, "two");
	assert_kernel_name(top, 1, 0x1210, "");
	assert_kernel_name(top, 1, 0x9010, "far");
	assert_kernel_name(top, 2, 0x1010, "other");
	fake_tree_write(top, ".kallsyms-1", "damaged");
	assert_kernel_name(top, 2, 0x1010, "other");
	assert_int_equal(fake_tree_destroy(top), 0);
}

static void test_cached_symbols_keep_their_modules_and_survive_damage(void **state)
{
	(void)state;
	char *top = fake_tree_create();
	const struct kallsyms_store store = { top, MIB, key_number(1) };
	fake_tree_write(top, "kallsyms",
			"1000 T _text\n1100 T two\n1200 T _etext\n9000 t far [m]\n");
	CLEANUP(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	struct symbol symbol;
	for (int run = 0; run < 2; run++) {
		kallsyms_deinit(&kallsyms);
		assert_null(kallsyms_load_running(&kallsyms, top, &store));
		assert_int_equal(kallsyms.cache.data != NULL, run);
		assert_int_equal(kallsyms.text_address, 0x1000);
		assert_true(kallsyms_find(&kallsyms, 0x1100, &symbol) && !kallsyms_module(&symbol));
		assert_true(kallsyms_find(&kallsyms, 0x9000, &symbol));
		assert_string_equal(kallsyms_module(&symbol), "m");
	}
	CLEANUP(freep) char *path = must_format("%s/.kallsyms-1", top);
	for (size_t at = 0, size = kallsyms.cache.size; at < size; at++) {
		kallsyms_deinit(&kallsyms);
		CLEANUP(closep) const int fd = open(path, O_RDWR | O_CLOEXEC);
		uint8_t byte = 0;
		assert_int_equal(pread(fd, &byte, 1, (off_t)at), 1);
		byte ^= 1;
		assert_true(at % 2 ? pwrite(fd, &byte, 1, (off_t)at) == 1 :
				     ftruncate(fd, (off_t)at) == 0);
		assert_null(kallsyms_load_running(&kallsyms, top, &store));
		assert_null(kallsyms.cache.data);
	}
	assert_int_equal(fake_tree_destroy(top), 0);
}

#define SERVICE 10
#define ROUND_NS NS_PER_MS
#define SAMPLE_BYTES (4 * KIB)

/* Each round, a service replaces its generated code, and a child of it runs a new program. */
static void fill_round(struct round *round, uint32_t number)
{
	const struct sample_layout layout = { 0 };
	const struct sample_id where = { 0 };
	struct buffer *out = &round->sideband;
	struct mmap_record mmap = { .cpumode = PERF_RECORD_MISC_USER,
				    .pid = SERVICE,
				    .tid = SERVICE,
				    .start = 0x1000,
				    .length = 0x3000,
				    .offset = 0x5000,
				    .path = "/service" };
	if (number == 1)
		mmap_record_put(out, &mmap, &layout, &where);
	const struct task_record child = { SERVICE + number, SERVICE, SERVICE + number, SERVICE,
					   false };
	CLEANUP(freep) char *path = must_format("/child%u", number);
	mmap.pid = mmap.tid = child.pid;
	mmap.path = path;
	task_record_put(out, PERF_RECORD_FORK, &child, &layout, &where);
	mmap_record_put(out, &mmap, &layout, &where);
	task_record_put(out, PERF_RECORD_EXIT, &child, &layout, &where);
	CLEANUP(freep) char *line = must_format("%d 10 %01000u\n", number == 1 ? 100 : 200, number);
	const struct note_record note = { .pid = SERVICE,
					  .bytes = { (uint8_t *)line, strlen(line) } };
	note_record_put(out, NOTE_JIT_LINES, &note);

	round->packed_samples =
		(struct block){ BLOCK_SAMPLES, 0, SAMPLE_BYTES, round->packed_samples.body };
	round->packed_samples.body.size = 0;
	buffer_put_zeros(&round->packed_samples.body, SAMPLE_BYTES);
	round->sample_count = 1;
	VECTOR_PUSH(&round->totals, (struct event_totals){ .lost = 2 * number });
	round->times = (struct round_fact){ number * ROUND_NS, number * ROUND_NS };
}

static void list_one_event(struct event_table *events)
{
	struct event *event;
	event_table_init(events);
	assert_true(succeeded(event_table_add(events, &(struct perf_event_attr){ 0 }, &event)));
	event_set_name(event, "event");
}

static void read_blocks_of_file(int fd, enum block_type type, struct buffer *out)
{
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_true(succeeded(io_read_all(fd, "the stream", 64 * MIB, &bytes)));
	read_blocks(buffer_span(&bytes), type, out);
}

static void test_many_writer_threads_keep_the_order(void **state)
{
	(void)state;
	CLEANUP(event_table_deinit) struct event_table events;
	list_one_event(&events);
	const struct preamble preamble = { .events = &events, .tracing = &(struct buffer){ 0 } };
	const struct system system = { .proc = "/proc", .cpus.count = 256 };
	CLEANUP(closep) const int fd = memfd_create("stream", 0);
	CLEANUP(buffer_deinit) struct buffer expected = { 0 };
	struct destination *direct = direct_create(fd, "the stream", &preamble);
	struct writer *writer = writer_create(&system);
	assert_true(succeeded(writer_start(writer, direct, 0)));
	struct round *round = writer_exchange(writer, NULL);
	for (int i = 0; i < 300; i++) {
		const size_t size = random_below(i % 8 ? KIB : 256 * KIB);
		scramble(buffer_reserve(&round->samples, size), size);
		round->samples.size = size;
		buffer_put_span(&expected, buffer_span(&round->samples));
		VECTOR_PUSH(&round->totals, (struct event_totals){ 0 });
		round = writer_exchange(writer, round);
	}
	round_destroy(round);
	struct summary summary;
	writer_finish(writer);
	assert_true(succeeded(direct->finish(direct, &(struct end_fact){ 0 }, &summary)));
	assert_int_equal(writer_backlog(writer), 0);
	writer_destroy(writer);
	direct->destroy(direct);
	CLEANUP(buffer_deinit) struct buffer got = { 0 };
	read_blocks_of_file(fd, BLOCK_SAMPLES, &got);
	assert_same_bytes(&got, &expected);
}

static void test_the_history_keeps_to_its_cap_and_to_what_is_alive(void **state)
{
	(void)state;
	enum { ROUNDS = 3000, CAP = 100 * SAMPLE_BYTES };
	CLEANUP(event_table_deinit) struct event_table events;
	list_one_event(&events);
	const struct preamble preamble = { .host.start_time = 10,
					   .events = &events,
					   .tracing = &(struct buffer){ 0 } };
	CLEANUP(closep) const int fd = memfd_create("history", 0);
	struct destination *history = keep_last_create(
		(struct keep_last_settings){ .length = 3600 * NS_PER_S, .max_bytes = CAP }, fd,
		"the history", &preamble);
	struct round *round = must_calloc(1, sizeof(*round));
	for (uint32_t number = 1; number <= ROUNDS; number++) {
		fill_round(round, number);
		history->add_round(history, round);
		round_clear(round);
	}
	round_destroy(round);
	struct summary summary;
	const struct end_fact end = { .time = ROUNDS * ROUND_NS };
	assert_true(succeeded(history->finish(history, &end, &summary)));
	history->destroy(history);
	assert_in_range(summary.samples, 80, 100);
	assert_int_equal(summary.totals.lost, 2 * summary.samples);

	CLEANUP(buffer_deinit) struct buffer sideband = { 0 };
	read_blocks_of_file(fd, BLOCK_SIDEBAND, &sideband);
	assert_in_range(sideband.size, 1, 3 * MIB / 2);
	assert_non_null(memmem(sideband.data, sideband.size, "100 10 ", strlen("100 10 ")));
	size_t children = 0, services = 0;
	struct cursor run = cursor_over(buffer_span(&sideband), false);
	for (struct span record; record_next(&run, &record);) {
		struct mmap_record mmap;
		if (record_header(record.data).type != PERF_RECORD_MMAP ||
		    !mmap_record_parse(record, &mmap))
			continue;
		*(mmap.pid == SERVICE ? &services : &children) += mmap.offset == 0x5000;
	}
	assert_int_equal(services, 1);
	assert_int_equal(children, summary.samples);
}

/* Fills the rings a little or to the brim, and notes a digest of each stack by its time. */
static void fill_at_random(struct simulation *sim, struct table *expected)
{
	static uint8_t stacks[4][8 * KIB];
	for (size_t left = random_below(3) ? 1500 : 20; left; left--) {
		const uint32_t cpu = (uint32_t)random_below(sim->rings.kinds[RING_SAMPLES].count);
		uint8_t *memory = stacks[cpu % ARRAY_SIZE(stacks)];
		scramble(memory + random_below(sizeof(*stacks) - 64), 64);
		const size_t size = WORD * random_below(sizeof(*stacks) / WORD);
		const struct span stack = { memory + sizeof(*stacks) - size, size };
		if (simulation_sample(sim, cpu, stack))
			*(struct key *)table_ensure(expected, key_number(sim->time)) =
				key_bytes(stack.data, stack.size, 0);
	}
}

static void check_shared_rings(size_t cpus)
{
	CLEANUP(closep) const int fd = memfd_create("stream", 0);
	CLEANUP(table_deinit) struct table expected;
	table_init(&expected, sizeof(struct key));
	struct simulation sim;
	simulation_start(&sim, (struct simulated_machine){ 64, 256 * KIB, 8 * KIB, cpus }, fd);
	assert_int_equal(capture_borrows(sim.samples.capture), cpus >= 64);
	const struct sample_layout layout = *event_setup_layout(&sim.setup);
	for (int pass = 0; pass < 6; pass++) {
		fill_at_random(&sim, &expected);
		samples_refresh(&sim.samples);
		samples_move(&sim.samples, sim.time - random_below(1000));
		/* The kernel goes on writing wherever there is room. */
		fill_at_random(&sim, &expected);
		samples_end_pass(&sim.samples);
		simulation_await_writer(&sim);
	}
	samples_refresh(&sim.samples);
	samples_move(&sim.samples, sim.time);
	samples_end_pass(&sim.samples);
	assert_true(expected.count > 4000);
	assert_int_equal(simulation_finish(&sim).samples, expected.count);

	CLEANUP(buffer_deinit) struct buffer got = { 0 };
	read_blocks_of_file(fd, BLOCK_SAMPLES, &got);
	struct cursor run = cursor_over(buffer_span(&got), false);
	for (struct span record; record_next(&run, &record);) {
		struct sample sample = { 0 };
		struct sample_tail tail = { 0 };
		assert_true(sample_parse(&layout, record, &sample) &&
			    sample_parse_tail(&layout, record, false, &tail));
		const struct key *digest = table_find(&expected, key_number(sample.where.time));
		assert_true(digest &&
			    key_equal(*digest, key_bytes(tail.stack.data, tail.stack.size, 0)));
		table_remove(&expected, key_number(sample.where.time));
	}
	assert_int_equal(expected.count, 0);
}

static void test_any_number_of_threads_drains_each_stack_once(void **state)
{
	(void)state;
	check_shared_rings(2);
	check_shared_rings(64);
	check_shared_rings(256);
}

int main(void)
{
	log_set_level(LOG_QUIET);
	srandom(1);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_records_survive_the_wrap),
		cmocka_unit_test(test_packed_copies_expand_to_the_trimmed_ones),
		cmocka_unit_test(test_lines_of_a_maps_file),
		cmocka_unit_test(test_where_a_stack_is_trimmed),
		cmocka_unit_test(test_the_first_counter_of_a_thread_wins),
		cmocka_unit_test(test_kallsyms_is_read_once_a_boot),
		cmocka_unit_test(test_cached_symbols_keep_their_modules_and_survive_damage),
		cmocka_unit_test(test_many_writer_threads_keep_the_order),
		cmocka_unit_test(test_any_number_of_threads_drains_each_stack_once),
		cmocka_unit_test(test_the_history_keeps_to_its_cap_and_to_what_is_alive),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
