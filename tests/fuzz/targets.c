/* The table of targets, and those that parse text. */
#include "tests/fuzz/targets.h"

#include "convert/model/jit.h"
#include "libutil/binary/kallsyms.h"
#include "libutil/os/log.h"
#include "record/perf/events/syntax.h"
#include "record/perf/events/tracefs.h"

static bool fuzz_events(struct span input)
{
	CLEANUP(freep) char *text = must_strndup((const char *)input.data, input.size);
	CLEANUP(event_specs_deinit) struct event_specs specs = { 0 };
	CLEANUP(buffer_deinit) struct buffer formats = { 0 };
	if (!succeeded(event_specs_parse(&specs, "sys", text)))
		return false;
	for (size_t i = 0; i < specs.list.count; i++)
		REQUIRE(specs.list.items[i].leader <= i && specs.list.items[i].variants.count);
	return succeeded(event_specs_tracing_data(&specs, "sys", &formats));
}

static bool fuzz_kallsyms(struct span input)
{
	CLEANUP(kallsyms_deinit) struct kallsyms kallsyms = { 0 };
	buffer_put_span(&kallsyms.text, input);
	kallsyms_parse(&kallsyms);
	for (size_t i = 0; i < kallsyms.symtab.symbols.count; i++) {
		const uint64_t address = kallsyms.symtab.symbols.items[i].start + i % 3;
		const struct symbol *symbol = symtab_find(&kallsyms.symtab, address);
		if (!symbol)
			continue;
		const char *module = kallsyms_module(symbol);
		REQUIRE(address - symbol->start < symbol->size);
		REQUIRE(strlen(symbol->name) + (module ? strlen(module) : 0) < input.size);
	}
	return kallsyms.symtab.symbols.count;
}

/* The second half of the lines comes later, to a child process. */
static bool fuzz_jit(struct span input)
{
	CLEANUP(jits_deinit) struct jits jits = { 0 };
	const size_t half = input.size / 2;
	struct jit_map *parent = jits_add_map(&jits, NULL);
	jits_add_lines(&jits, parent, (struct span){ input.data, half }, 1);
	struct jit_map *child = jits_add_map(&jits, parent);
	jits_add_lines(&jits, child, (struct span){ input.data + half, input.size - half }, 3);
	for (size_t i = 0; i < jits.symbols.count; i++) {
		const uint64_t address = jits.symbols.items[i].start + i % 3;
		const uint32_t tag = jits_tag(&jits, i % 2 ? parent : child, address, i % 5);
		const struct jit_symbol *symbol = jits_symbol(&jits, tag, address);
		REQUIRE(!symbol || address - symbol->start < symbol->size);
	}
	return jits.symbols.count;
}

fuzz_target *fuzz_start(const char *name)
{
	static const struct {
		const char *name;
		fuzz_target *run;
	} targets[] = {
		{ "kprof", fuzz_kprof },
		{ "perf", fuzz_perf },
		{ "operf", fuzz_operf },
		{ "akaros", fuzz_akaros },
		{ "pprof", fuzz_pprof },
		{ "events", fuzz_events },
		{ "kallsyms", fuzz_kallsyms },
		{ "jit", fuzz_jit },
		{ "unwind", fuzz_unwind },
		{ "binary", fuzz_binary },
		{ "dwarf", fuzz_dwarf },
		{ "python-binary", fuzz_python_binary },
		{ "python-memory", fuzz_python_memory },
		{ "go", fuzz_go },
		{ "jitdump", fuzz_jitdump },
		{ "hsperfdata", fuzz_hsperfdata },
	};
	log_init("fuzz", EXIT_FAILURE);
	log_set_level(LOG_QUIET);
	/* Few vendor events, the same on any x86: each unknown name is compared with them all. */
	setenv("LIBPFM_FORCE_PMU", "ix86arch", 1);
	for (size_t i = 0; name && i < ARRAY_SIZE(targets); i++) {
		if (strcmp(name, targets[i].name) == 0)
			return targets[i].run;
	}
	log_problem("name a target");
	exit(EXIT_FAILURE);
}
