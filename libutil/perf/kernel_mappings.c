#include "libutil/perf/kernel_mappings.h"

#include <stdio.h>

#include "libutil/binary/kallsyms.h"
#include "libutil/os/io.h"
#include "libutil/parse.h"

#define MODULE_ADDRESS_FIELD 5

struct module {
	const char *name;
	uint64_t start;
	uint64_t size;
};

struct modules {
	char *text;
	VECTOR(struct module) list; /* By address. */
};

/* The symbol that the kernel's text starts with; some kernels have only _stext. */
static const char *find_text(const char *proc, uint64_t *address)
{
	CLEANUP(freep) char *path = must_format("%s/kallsyms", proc);
	FILE *file = fopen(path, "re");
	const char *name = "_text";
	*address = 0;
	if (!file)
		return name;
	char text[1024];
	for (struct kallsyms_line line; fgets(text, sizeof(text), file);) {
		if (!kallsyms_parse_line(text, &line))
			continue;
		const bool is_text = strcmp(line.name, "_text") == 0;
		if (is_text || strcmp(line.name, "_stext") == 0) {
			name = is_text || !line.address ? "_text" : "_stext";
			*address = line.address;
		}
		const bool is_hidden = line.type == 't' && !line.address;
		if (is_text || is_hidden || (*address && line.address > *address))
			break;
	}
	fclose(file);
	return name;
}

static int compare_modules(const void *left, const void *right)
{
	const struct module *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

static void modules_load(struct modules *modules, const char *proc)
{
	*modules = (struct modules){ .text = io_read_value("%s/modules", proc) };
	char *rest = modules->text;
	for (char *line; (line = parse_line(&rest));) {
		const char *fields[MODULE_ADDRESS_FIELD + 1];
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = line ? strsep(&line, " ") : "";
		const struct module module = { fields[0],
					       strtoull(fields[MODULE_ADDRESS_FIELD], NULL, 16),
					       strtoull(fields[1], NULL, 10) };
		if (module.start)
			VECTOR_PUSH(&modules->list, module);
	}
	VECTOR_SORT(&modules->list, compare_modules);
}

static void modules_deinit(struct modules *modules)
{
	free(modules->text);
	VECTOR_FREE(&modules->list);
}

/* Where what starts at `start` must end, as another module or the kernel begins. */
static uint64_t next_start(const struct modules *modules, uint64_t start)
{
	VECTOR_FOR_EACH (module, &modules->list) {
		if (module->start > start)
			return module->start;
	}
	return UINT64_MAX;
}

static struct mmap_record kernel_mapping(const char *name, const char *notes_path)
{
	CLEANUP(buffer_deinit) struct buffer notes = { 0 };
	succeeded(io_read_file(notes_path, MIB, &notes));
	return (struct mmap_record){ .cpumode = PERF_RECORD_MISC_KERNEL,
				     .pid = NO_TASK,
				     .mark.build_id = build_id_from_notes(buffer_span(&notes)),
				     .path = name };
}

bool kernel_put_mappings(const char *proc, const char *sys, const struct sample_layout *layout,
			 const struct sample_id *where, struct buffer *out)
{
	CLEANUP(modules_deinit) struct modules modules;
	modules_load(&modules, proc);
	uint64_t text;
	CLEANUP(freep) char *name = must_format(KERNEL_NAME "%s", find_text(proc, &text));
	CLEANUP(freep) char *notes = must_format("%s/kernel/notes", sys);
	struct mmap_record kernel = kernel_mapping(name, notes);
	kernel.start = kernel.offset = text;
	kernel.length = (text ? next_start(&modules, text) : UINT64_MAX) - text;
	mmap_record_put(out, &kernel, layout, where);

	VECTOR_FOR_EACH (module, &modules.list) {
		CLEANUP(freep) char *module_name = must_format("[%s]", module->name);
		CLEANUP(freep) char *module_notes =
			must_format("%s/module/%s/notes/.note.gnu.build-id", sys, module->name);
		struct mmap_record mapping = kernel_mapping(module_name, module_notes);
		mapping.start = module->start;
		/* Since Linux 6.4 the size also counts data that lies elsewhere. */
		mapping.length =
			MIN(module->size, next_start(&modules, module->start) - module->start);
		mmap_record_put(out, &mapping, layout, where);
	}
	return text != 0;
}

struct key kernel_mappings_key(const char *boot_id, const struct sample_layout *layout,
			       struct span records)
{
	struct key key = key_text(boot_id, 0);
	struct cursor run = cursor_over(records, false);
	for (struct span record; record_next(&run, &record);)
		key = key_bytes(record.data + RECORD_HEADER_SIZE,
				record.size - RECORD_HEADER_SIZE - layout->trailer_size, key.low);
	return key;
}
