/* What is written reads back the same: blocks, samples and other records. */
#include "libutil/perf/records.h"
#include "libutil/stream/block.h"
#include "tests/unit/seeded.h"

static void assert_block_holds(struct span raw, uint16_t flags, struct span expected)
{
	CLEANUP(buffer_deinit) struct buffer stream = { 0 }, scratch = { 0 }, contents = { 0 };
	struct stream_writer writer;
	struct block block = { 0 };
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	stream_begin(&writer, &stream);
	block_fill(&block, compressor, BLOCK_SAMPLES, flags, raw);
	stream_put_block(&writer, &block, &stream);
	ZSTD_freeCCtx(compressor);
	buffer_deinit(&block.body);

	struct stream_header header;
	struct block_header block_header;
	struct cursor c = cursor_over(buffer_span(&stream), false);
	assert_true(stream_header_parse(cursor_bytes(&c, STREAM_HEADER_SIZE), &header));
	assert_true(
		block_header_parse(&header, cursor_bytes(&c, BLOCK_HEADER_SIZE), &block_header));
	const struct span stored = cursor_rest(&c);
	assert_true(block_body_is_sound(&header, &block_header, stored));
	ZSTD_DCtx *decompressor = ZSTD_createDCtx();
	const bool decoded =
		block_decode(&header, &block_header, stored, decompressor, &scratch, &contents);
	ZSTD_freeDCtx(decompressor);
	assert_int_equal(decoded, expected.data != NULL);
	if (decoded) {
		assert_int_equal(contents.size, expected.size);
		assert_memory_equal(contents.data, expected.data, expected.size);
	}
}

static void test_blocks(void **state)
{
	(void)state;
	uint64_t seed = 3;
	for (int round = 0; round < 50; round++) {
		CLEANUP(buffer_deinit) struct buffer whole = { 0 }, packed = { 0 };
		buffer_reserve(&whole, BLOCK_MAX_RAW);
		for (uint64_t steps = 1 + seeded_below(&seed, 30); steps--;) {
			const size_t start = whole.size;
			for (uint64_t count = 1 + seeded_below(&seed, 300); count--;)
				buffer_put_u8(&whole,
					      (uint8_t)seeded_below(&seed, round % 2 ? 256 : 4));
			const uint32_t distance =
				(uint32_t)seeded_below(&seed, MIN(whole.size, 5000) + 1);
			const uint32_t length = (uint32_t)seeded_below(&seed, distance + 1);
			block_put_repeat(&packed,
					 (struct span){ whole.data + start, whole.size - start },
					 length, distance);
			buffer_put(&whole, whole.data + whole.size - distance, length);
		}
		assert_block_holds(buffer_span(&whole), 0, buffer_span(&whole));
		assert_block_holds(buffer_span(&packed), BLOCK_REPEATS, buffer_span(&whole));
	}
}

static void test_repeats_cannot_expand_past_the_limit(void **state)
{
	(void)state;
	CLEANUP(buffer_deinit) struct buffer packed = { 0 };
	block_put_repeat(&packed, (struct span){ (const uint8_t *)"x", 1 }, 0, 0);
	for (uint32_t size = 1; size <= BLOCK_MAX_EXPANDED; size *= 2)
		block_put_repeat(&packed, (struct span){ 0 }, size, size);
	assert_block_holds(buffer_span(&packed), BLOCK_REPEATS, (struct span){ 0 });
}

static struct sample_layout any_layout(uint64_t *seed)
{
	const uint64_t optional = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ADDR | PERF_SAMPLE_STREAM_ID;
	const uint64_t always = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	struct sample_layout layout;
	sample_layout_init(&layout,
			   &(struct perf_event_attr){
				   .sample_id_all = 1,
				   .sample_type = always | (seeded_next(seed) & optional) });
	return layout;
}

static void assert_same_place(const struct sample_id *a, const struct sample_id *b)
{
	assert_true(a->id == b->id && a->time == b->time && a->pid == b->pid && a->tid == b->tid &&
		    a->cpu == b->cpu);
}

static void test_records(void **state)
{
	(void)state;
	uint64_t seed = 4;
	for (int round = 0; round < 200; round++) {
		const struct sample_layout layout = any_layout(&seed);
		const struct sample sample = { { seeded_next(&seed), seeded_next(&seed), 7, 8, 9 },
					       seeded_next(&seed),
					       0,
					       seeded_next(&seed) };
		CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
		record_finish(&bytes, sample_put_head(&bytes, &layout, 0, &sample));
		struct sample read = { 0 };
		assert_true(sample_parse(&layout, buffer_span(&bytes), &read));
		assert_same_place(&read.where, &sample.where);
		assert_true(read.ip == sample.ip && read.period == sample.period);
		assert_false(
			sample_parse(&layout, (struct span){ bytes.data, bytes.size - 1 }, &read));

		CLEANUP(freep) char *path = must_format("/%*s", round, "x");
		struct mmap_record mmap = { .cpumode = PERF_RECORD_MISC_USER,
					    .start = sample.ip,
					    .path = path };
		if (round % 3 == 1)
			mmap.mark.inode = seeded_next(&seed);
		if (round % 3 == 2)
			mmap.mark.build_id = build_id_from_bytes(
				(struct span){ bytes.data, 8 + (size_t)round % 13 });
		bytes.size = 0;
		mmap_record_put(&bytes, &mmap, &layout, &sample.where);
		struct mmap_record read_mmap;
		assert_int_equal(bytes.size % 8, 0);
		assert_true(mmap_record_parse(buffer_span(&bytes), &read_mmap));
		assert_true(sample_id_parse(&layout, buffer_span(&bytes), &read.where));
		assert_same_place(&read.where, &sample.where);
		assert_int_equal(read_mmap.start, mmap.start);
		assert_string_equal(read_mmap.path, path);
		assert_true(
			key_equal(mmap_record_file_key(&read_mmap), mmap_record_file_key(&mmap)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_blocks),
		cmocka_unit_test(test_repeats_cannot_expand_past_the_limit),
		cmocka_unit_test(test_records),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
