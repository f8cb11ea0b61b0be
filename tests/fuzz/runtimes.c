/* The targets for what runtimes write. */
#include "convert/model/jit.h"
#include "convert/unwind/rule_cache.h"
#include "libutil/binary/jitdump.h"
#include "record/capture/runtimes/jvm_attach.h"
#include "tests/fuzz/targets.h"

#define OFFSETS_TRIED 24

static bool use_code(struct span bytes, uint32_t machine, uint64_t size)
{
	CLEANUP(jits_deinit) struct jits jits = { 0 };
	const struct note_record note = { .abi = machine, .sp = size, .bytes = bytes };
	if (!jits_add_code(&jits, jits_add_map(&jits, NULL), &note))
		return false;
	struct jit_details *details = jits.symbols.items[0].details;
	struct build *build = jit_details_build(details);
	for (uint64_t offset = 0; offset < OFFSETS_TRIED; offset++) {
		const struct jit_row row = jit_details_line(details, offset);
		REQUIRE(row.offset <= offset && (!row.file || strlen(row.file) < bytes.size));
		if (build)
			rule_cache_find(build, &arch_x86_64, offset);
	}
	return true;
}

/* The converter must accept what the recorder makes of a record, and survive the raw record. */
bool fuzz_jitdump(struct span input)
{
	struct jitdump_header header;
	if (!jitdump_parse_header(input, &header))
		return false;
	CLEANUP(buffer_deinit) struct buffer code = { 0 };
	struct jitdump_records records = { 0 };
	struct cursor c = cursor_over(input, false);
	cursor_skip(&c, header.size);
	for (struct jitdump_prefix prefix; cursor_left(&c);) {
		if (!jitdump_parse_prefix((struct span){ c.data + c.pos, cursor_left(&c) },
					  &prefix))
			break;
		const struct span record = cursor_bytes(&c, prefix.size);
		use_code(record, header.machine, prefix.time);
		records.lines = prefix.type == JITDUMP_LINES ? record : records.lines;
		records.unwinding = prefix.type == JITDUMP_UNWINDING ? record : records.unwinding;
		records.load = prefix.type == JITDUMP_LOAD ? record : records.load;
		struct jitdump_place place;
		const size_t limit = header.pid % 2 ? NOTE_MAX_BYTES : header.pid;
		if (jitdump_parse_place(record, &place) &&
		    jitdump_describe(&header, &records, limit, &code))
			REQUIRE(code.size <= limit &&
				use_code(buffer_span(&code), header.machine, place.size));
	}
	return code.size;
}

bool fuzz_hsperfdata(struct span input)
{
	return jvm_counters_allow_attach(input);
}
