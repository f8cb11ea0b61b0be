#include "convert/model/kernel_names.h"

#include <errno.h>

#include "libutil/binary/cache.h"
#include "libutil/os/background.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/perf/kernel_mappings.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

struct error *kernel_names_init(struct kernel_names *names, struct catalog *catalog)
{
	const struct name_sources *sources = &catalog->search.sources;
	*names = (struct kernel_names){ .cache = sources->cache,
					.kallsyms_is_given = sources->kallsyms };
	if (sources->vmlinux)
		TRY(error_advise(error_prefix(catalog_open(catalog, sources->vmlinux, NULL, false,
							   &names->vmlinux),
					      "--vmlinux"),
				 "name the uncompressed kernel with its symbols, not vmlinuz"));
	if (!sources->kallsyms)
		return NULL;
	TRY(error_prefix(kallsyms_load(&names->kallsyms, sources->kallsyms), "--kallsyms"));
	if (names->kallsyms.line_count)
		return NULL;
	return error_advise(error_new("--kallsyms: %s has no line of the form ADDRESS TYPE NAME",
				      sources->kallsyms),
			    "name a plain-text copy of /proc/kallsyms, made as root");
}

/* False if no loader was at work. */
static bool join_loader(struct kernel_names *names)
{
	const bool was_loading = names->is_loading;
	if (was_loading)
		pthread_join(names->loader, NULL);
	names->is_loading = false;
	return was_loading;
}

void kernel_names_deinit(struct kernel_names *names)
{
	join_loader(names);
	catalog_release(names->vmlinux);
	kallsyms_deinit(&names->kallsyms);
}

/* NULL if the file is the recorded kernel, and its place in memory is known. */
static const char *why_not_vmlinux(const struct elf_image *vmlinux, const struct build_id *id,
				   struct kernel_anchor anchor, uint64_t *linked_at)
{
	if (id->size && !build_id_matches(id, &vmlinux->build_id))
		return "the --vmlinux file has another build id than the recorded kernel; "
		       "name the one that ran";
	/* Only Linux gives a build id, and it moves itself at each boot. */
	if (id->size && !anchor.address)
		return "the kernel's address was hidden from the recorder (kernel.kptr_restrict, "
		       "or no CAP_SYSLOG), "
		       "so --vmlinux cannot be placed; give --kallsyms of that boot";
	if (anchor.address &&
	    !elf_symbol_value(vmlinux, anchor.is_stext ? "_stext" : "_text", linked_at))
		return "the --vmlinux file is stripped; name the one with symbols";
	return NULL;
}

static void check_vmlinux(struct kernel_names *names, const struct build_id *id,
			  struct kernel_anchor anchor)
{
	names->vmlinux_checked = true;
	uint64_t linked_at = 0;
	names->problem = why_not_vmlinux(names->vmlinux->image, id, anchor, &linked_at);
	if (names->problem) {
		/* Said now, as the summary will not explain it if names come from elsewhere. */
		log_note("%s", names->problem);
		catalog_release(TAKE(names->vmlinux));
		return;
	}
	names->is_unverified = !id->size;
	names->vmlinux_shift = anchor.address - linked_at;
}

static uint64_t anchor_in(const struct kallsyms *kallsyms, struct kernel_anchor anchor)
{
	return anchor.is_stext ? kallsyms->stext_address : kallsyms->text_address;
}

/* Other tools record no boot id; for them the kernel must be the same and at the same address. */
static bool may_be_this_boot(struct finder *finder, const struct build_id *id)
{
	const struct recording *recording = finder->binaries->recording;
	if (recording->identifies_kernel) {
		errno = 0;
		CLEANUP(freep) char *boot_id = io_read_value(BOOT_ID_PATH);
		if (!boot_id)
			exit_if_exhausted(errno);
		return boot_id && recording->host.boot_id &&
		       strcmp(boot_id, recording->host.boot_id) == 0;
	}
	CLEANUP(buffer_deinit) struct buffer notes = { 0 };
	if (!finder_is_this_host(finder) ||
	    !was_read(io_read_file("/sys/kernel/notes", MIB, &notes)))
		return false;
	const struct build_id running = build_id_from_notes(buffer_span(&notes));
	return !id->size || build_id_matches(id, &running);
}

/* If it cannot be read, there are no lines. */
static void *load_this_boot(void *context)
{
	struct kernel_names *names = context;
	const struct sample_layout layout = { 0 };
	struct kallsyms_store store = { 0 };
	CLEANUP(buffer_deinit) struct buffer mappings = { 0 };
	CLEANUP(freep) char *boot_id = names->cache ? io_read_value(BOOT_ID_PATH) : NULL;
	if (boot_id &&
	    kernel_put_mappings("/proc", "/sys", &layout, &(struct sample_id){ 0 }, &mappings))
		store = (struct kallsyms_store){ names->cache, CACHE_DEFAULT_LIMIT,
						 kernel_mappings_key(boot_id, &layout,
								     buffer_span(&mappings)) };
	was_read(kallsyms_load_running(&names->kallsyms, "/proc", &store));
	return NULL;
}

void kernel_names_prepare(struct kernel_names *names, struct finder *finder,
			  const struct binary *kernel)
{
	/* Our own recordings hold their names, unless they are short. */
	if (!names->is_prepared && !names->kallsyms_sought && !finder->sources->kallsyms &&
	    !finder->sources->vmlinux && !finder->binaries->recording->identifies_kernel &&
	    may_be_this_boot(finder, binary_recorded_id(finder->binaries, kernel)))
		names->is_loading = background_start(&names->loader, load_this_boot, names) == 0;
	names->is_prepared = true;
}

static void load_for_recording(struct kernel_names *names, struct finder *finder,
			       const struct build_id *id, struct kernel_anchor anchor)
{
	struct kallsyms *kallsyms = &names->kallsyms;
	bool is_hidden = false;
	const bool is_this_boot = may_be_this_boot(finder, id);
	if (!join_loader(names) && is_this_boot)
		load_this_boot(names);
	const bool is_unreadable = is_this_boot && !kallsyms->line_count;
	if (is_this_boot && kallsyms->line_count) {
		is_hidden = !kallsyms_has_symbols(kallsyms);
		const bool has_boot_id = finder->binaries->recording->identifies_kernel;
		if (!is_hidden && (has_boot_id || anchor_in(kallsyms, anchor) == anchor.address)) {
			names->is_unverified = !has_boot_id && !id->size;
			return;
		}
	}
	kallsyms_deinit(kallsyms);
	if (finder->sources->cache && id->size >= 2 && anchor.address) {
		CLEANUP(freep) char *path =
			cache_link_path(finder->sources->cache, id, "/kallsyms");
		if (was_read(kallsyms_load(kallsyms, path)) && anchor_in(kallsyms, anchor))
			return;
		kallsyms_deinit(kallsyms);
	}
	if (!names->problem && is_unreadable)
		names->problem = "/proc/kallsyms cannot be read here; give --kallsyms or --vmlinux";
	if (!names->problem)
		names->problem = is_hidden ?
					 "the kernel hides its addresses from this user "
					 "(kernel.kptr_restrict); record or convert as root, or "
					 "with CAP_SYSLOG" :
					 "the recording is not of this boot; give --kallsyms or "
					 "--vmlinux, or record with --self-contained";
}

static void place_kallsyms(struct kernel_names *names, struct kernel_anchor anchor)
{
	const uint64_t listed_at = anchor_in(&names->kallsyms, anchor);
	names->kallsyms_shift = anchor.address && listed_at ? anchor.address - listed_at : 0;
}

static void seek_kallsyms(struct kernel_names *names, struct finder *finder,
			  const struct build_id *id, struct kernel_anchor anchor)
{
	const struct recording *recording = finder->binaries->recording;
	names->kallsyms_sought = true;
	if (!recording->has_end || !recording->kernel_names.count)
		load_for_recording(names, finder, id, anchor);
	place_kallsyms(names, anchor);
}

/* The file has no identity, but its functions must start where the recorded ones do. */
static bool contradicts(struct kernel_names *names, const struct symtab *recorded)
{
	VECTOR_FOR_EACH (known, &recorded->symbols) {
		const uint64_t start = known->start - names->kallsyms_shift;
		const struct symbol *listed = symtab_find(&names->kallsyms.symtab, start);
		if (listed && listed->start != start && !kallsyms_module(listed))
			return true;
	}
	return false;
}

static void check_given_kallsyms(struct kernel_names *names, const struct symtab *recorded,
				 struct kernel_anchor anchor)
{
	names->kallsyms_sought = true;
	place_kallsyms(names, anchor);
	if (!kallsyms_has_symbols(&names->kallsyms)) {
		names->problem = "all addresses in the --kallsyms file are zero "
				 "(kernel.kptr_restrict); copy /proc/kallsyms as root";
	} else if (contradicts(names, recorded)) {
		log_note(
			"the --kallsyms file is not of the recorded kernel, so the recording's own "
			"names are used");
		kallsyms_deinit(&names->kallsyms);
		names->kallsyms_is_given = false;
	} else if (!names->vmlinux) {
		names->is_unverified = !recorded->symbols.count;
	}
}

/* Modules move on their own, so their symbols hold only for the boot that they are from. */
static bool belongs_to(const struct kernel_names *names, const struct symbol *symbol,
		       const struct binary *binary)
{
	const char *module = kallsyms_module(symbol);
	if (!module)
		return binary->kind == BINARY_KERNEL;
	if (names->kallsyms_shift || binary->kind != BINARY_MODULE)
		return false;
	const size_t length = strlen(module);
	return strncmp(binary->name + 1, module, length) == 0 && binary->name[length + 1] == ']' &&
	       symbol->start >= binary->first_mapping.start;
}

static const char *name_of(const struct symbol *symbol, uint64_t address, uint64_t *offset)
{
	if (!symbol)
		return NULL;
	*offset = address - symbol->start;
	return symbol->name;
}

const char *kernel_names_find(struct kernel_names *names, struct finder *finder,
			      struct kernel_anchor anchor, const struct binary *kernel,
			      const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const struct build_id *id = binary_recorded_id(finder->binaries, kernel);
	if (names->vmlinux && !names->vmlinux_checked)
		check_vmlinux(names, id, anchor);
	if (names->vmlinux && binary == kernel) {
		address -= names->vmlinux_shift;
		return name_of(elf_symbols_find(build_symbols(names->vmlinux), address), address,
			       offset);
	}
	/* The table sorts itself when it is first searched. */
	struct symtab *recorded = (struct symtab *)&finder->binaries->recording->kernel_symbols;
	if (names->kallsyms_is_given && !names->kallsyms_sought)
		check_given_kallsyms(names, recorded, anchor);
	const struct symbol *symbol =
		names->kallsyms_is_given ? NULL : symtab_find(recorded, address);
	if (symbol)
		return name_of(symbol, address, offset);
	if (!names->kallsyms_sought)
		seek_kallsyms(names, finder, id, anchor);
	address -= names->kallsyms_shift;
	struct symbol listed;
	if (!kallsyms_find(&names->kallsyms, address, &listed) ||
	    !belongs_to(names, &listed, binary))
		return NULL;
	return name_of(&listed, address, offset);
}
