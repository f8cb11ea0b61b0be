/* Why code has no name. Each cause that is given here is one that was checked. */
#include "convert/model/names.h"

static char *explain_symbols(const struct finder *finder, struct build *build)
{
	const struct elf_symbols *symbols = build_symbols(build);
	if (symbols->skipped_mini_debug)
		return must_strdup(
			"its names are in MiniDebugInfo, and this kprof was built without liblzma");
	if (symbols->full)
		return must_strdup(
			"no symbol covers these addresses; give its assembly functions a .size");
	const char *link = build_missing_debug_file(build);
	if (link)
		return must_format("it is stripped, and its debug file %s is missing or of another "
				   "build; put that beside it, or install its debug package",
				   link);
	return must_format("it is stripped; install its debug package (-dbgsym or -debuginfo)%s",
			   finder->sources->use_debuginfod ? "; --debuginfod did not get it" :
							     ", or try --debuginfod");
}

static const char *explain_search(enum file_state state)
{
	switch (state) {
	case FILE_UNREADABLE:
		return "this user may not read the file; convert as one who may, or record with "
		       "--self-contained";
	case FILE_DIFFERENT:
		return "the file there now is not the one that ran (rebuilt or replaced); put "
		       "the old one under --symfs, or record again with the build-id cache on";
	case FILE_NOT_ELF:
		return "the file there is not an ELF file; if another one ran, put that under "
		       "--symfs";
	case FILE_UNIDENTIFIED:
		return "the recorder could not open it as an ELF file, and saw no build id; "
		       "record as root, or link it with -Wl,--build-id";
	default:
		return "the file is not here; put it under --symfs, or record with "
		       "--self-contained";
	}
}

static const char *explain_fileless(const struct model *model, const struct binary *binary)
{
	switch (binary->kind) {
	case BINARY_KERNEL:
	case BINARY_MODULE:
		return model->kernel_names.problem ?
			       model->kernel_names.problem :
			       "no kernel symbol covers these addresses (a trampoline, a seccomp "
			       "filter, or a BPF program that only root may list)";
	case BINARY_ANONYMOUS:
		return "it is generated code that no perf map names; record with --jit, or have "
		       "the "
		       "runtime write /tmp/perf-PID.map or a jitdump";
	case BINARY_UNKNOWN:
		return model->tasks.gap_count ? "mapping records were lost" :
						"no recorded mapping holds these addresses";
	default:
		return "it has no symbols that can be read from here";
	}
}

char *names_explain_missing(struct names *names, struct binary *binary)
{
	if (binary->kind != BINARY_FILE)
		return must_strdup(explain_fileless(names->model, binary));
	struct build *build = names_build_of(names, binary);
	if (build)
		return explain_symbols(&names->model->finder, build);
	if (binary->state == FILE_FAILED)
		return must_format("the file cannot be read: %s", strerror(binary->errnum));
	return must_strdup(explain_search(binary->state));
}
