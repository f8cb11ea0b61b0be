/* The targets for what runtimes write. */
#include "convert/catalog/build_names.h"
#include "convert/model/jit.h"
#include "convert/unwind/rule_cache.h"
#include "libutil/binary/jitdump.h"
#include "record/capture/runtimes/jvm_attach.h"
#include "tests/fuzz/targets.h"

#define OFFSETS_TRIED 24
#define FUNCTIONS_TRIED 64

/* Accepted if an inlined call was found. */
bool fuzz_go(struct span input)
{
	CLEANUP(buffer_deinit) struct buffer copy = { 0 };
	buffer_put_span(&copy, input);
	struct elf_image *image = elf_image_adopt(&copy);
	if (!image)
		return false;
	struct build *build = build_create(NULL, image, NULL);
	const struct symtab *symtab = &build_symbols(build)->symtab;
	struct code_frames frames = { 0 };
	bool has_inlined = false;
	for (size_t i = 0; i < MIN(symtab->symbols.count, FUNCTIONS_TRIED); i++) {
		const uint64_t start = symtab->symbols.items[i].start;
		struct go_function function, parent;
		for (uint64_t at = start;
		     at - start < OFFSETS_TRIED && build_go_function(build, at, &function); at++) {
			REQUIRE(function.start <= at && at < function.end);
			build_frames_at(build, (struct code_address){ at, 0 }, true, &frames);
			has_inlined |= frames.list.count > 1;
			rule_cache_kind(build, at);
			go_makes_frame(build->go_table, &function);
			go_closure_parent(build->go_table, &function, &parent);
		}
	}
	VECTOR_FREE(&frames.list);
	build_destroy(build);
	return has_inlined;
}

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
