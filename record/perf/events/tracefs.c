#include "record/perf/events/tracefs.h"

#include <endian.h>
#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "libutil/os/io.h"

#define FILE_LIMIT (16 * MIB)

static struct error *advise_access(struct error *err, const char *root)
{
	if (err && (err->errnum == EACCES || err->errnum == EPERM))
		error_advise(
			err,
			"tracepoints need to read tracefs: run as root, or open it to your group "
			"with: sudo mount -o remount,mode=750,gid=%u %s",
			(unsigned)getgid(), root);
	return err;
}

static struct error *find_root(const char *sys, char **root)
{
	CLEANUP(freep) char *usual = must_format("%s/kernel/tracing", sys);
	CLEANUP(freep) char *events = must_format("%s/events", usual);
	const int errnum = eaccess(events, R_OK | X_OK) == 0 ? 0 : errno;
	if (!errnum) {
		*root = TAKE(usual);
		return NULL;
	}
	CLEANUP(freep) char *old_events = must_format("%s/kernel/debug/tracing/events", sys);
	if (eaccess(old_events, R_OK | X_OK) == 0) {
		*root = must_format("%s/kernel/debug/tracing", sys);
		return NULL;
	}
	if (errnum != ENOENT)
		return advise_access(error_from_errno(errnum, "cannot read %s", events), usual);
	return error_advise(error_new("tracepoints need tracefs, which is not mounted"),
			    "mount it with: sudo mount -t tracefs nodev %s", usual);
}

struct error *tracefs_match(const char *sys, const char *subsystem, const char *event,
			    struct event_names *names)
{
	CLEANUP(freep) char *root = NULL;
	TRY(find_root(sys, &root));
	CLEANUP(freep) char *pattern = must_format("%s/events/%s/%s/id", root, subsystem, event);
	CLEANUP(globfree) glob_t found = { 0 };
	if (!*subsystem || !*event || glob(pattern, 0, NULL, &found) != 0)
		return NULL;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *folders = found.gl_pathv[i] + strlen(root) + strlen("/events/");
		char *name = must_strndup(folders, strlen(folders) - strlen("/id"));
		name[strcspn(name, "/")] = ':';
		event_names_add(names, name, "tracepoint", NULL);
	}
	return NULL;
}

static struct error *read_file(const char *root, const char *name, struct buffer *out)
{
	CLEANUP(freep) char *path = must_format("%s/%s", root, name);
	return advise_access(io_read_file(path, FILE_LIMIT, out), root);
}

/* The path below the root of one file of the tracepoint "subsystem:event". */
static char *event_file(const char *name, const char *file)
{
	char *path = must_format("events/%s/%s", name, file);
	path[strcspn(path, ":")] = '/';
	return path;
}

/* Probes in programs stand in uprobe_events as "p:subsystem/event PATH:OFFSET". */
static bool is_uprobe(const char *root, const char *name)
{
	CLEANUP(freep) char *probes = io_read_value("%s/uprobe_events", root);
	CLEANUP(freep) char *entry = must_format(":%s ", name);
	entry[1 + strcspn(name, ":")] = '/';
	return probes && strstr(probes, entry);
}

struct error *tracefs_describe(const char *sys, const char *name, uint64_t *id,
			       bool *only_in_kernel)
{
	CLEANUP(freep) char *root = NULL;
	TRY(find_root(sys, &root));
	CLEANUP(freep) char *file = event_file(name, "id");
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	TRY(read_file(root, file, &text));
	/* These two kinds fire with the user's registers. */
	*only_in_kernel = !starts_with(name, "syscalls:") && !is_uprobe(root, name);
	return error_prefix(parse_number(buffer_text(&text), UINT32_MAX, id), "%s/%s", root, file);
}

static struct error *put_sized_file(const char *root, const char *name, struct buffer *out)
{
	CLEANUP(buffer_deinit) struct buffer contents = { 0 };
	TRY(read_file(root, name, &contents));
	buffer_put_u64(out, contents.size);
	buffer_put_span(out, buffer_span(&contents));
	return NULL;
}

/* Each format stands under a subsystem entry of its own: readers take a repeated name. */
static struct error *put_formats(const char *root, const struct event_names *names,
				 struct buffer *out)
{
	buffer_put_u32(out, (uint32_t)names->list.count);
	VECTOR_FOR_EACH (name, &names->list) {
		buffer_put(out, name->text, strcspn(name->text, ":"));
		buffer_put_u8(out, 0);
		buffer_put_u32(out, 1);
		CLEANUP(freep) char *file = event_file(name->text, "format");
		TRY(put_sized_file(root, file, out));
	}
	return NULL;
}

/* They give the strings that some fields point to; without them, perf prints the address. */
static void put_printk_formats(const char *root, struct buffer *out)
{
	CLEANUP(buffer_deinit) struct buffer contents = { 0 };
	if (!succeeded(read_file(root, "printk_formats", &contents)))
		contents.size = 0;
	buffer_put_u32(out, (uint32_t)contents.size);
	buffer_put_span(out, buffer_span(&contents));
}

static void add_once(struct event_names *names, const char *text)
{
	VECTOR_FOR_EACH (name, &names->list) {
		if (strcmp(name->text, text) == 0)
			return;
	}
	event_names_add(names, must_strdup(text), "tracepoint", NULL);
}

struct error *event_specs_tracing_data(const struct event_specs *specs, const char *sys,
				       struct buffer *out)
{
	CLEANUP(event_names_deinit) struct event_names names = { 0 };
	VECTOR_FOR_EACH (spec, &specs->list) {
		if (spec->tracepoint)
			add_once(&names, spec->tracepoint);
	}
	if (!names.list.count)
		return NULL;
	CLEANUP(freep) char *root = NULL;
	TRY(find_root(sys, &root));
	buffer_put_text(out, "\x17\x08\x44tracing");
	buffer_put_string(out, "0.6");
	buffer_put_u8(out, BYTE_ORDER == BIG_ENDIAN);
	buffer_put_u8(out, sizeof(long));
	buffer_put_u32(out, (uint32_t)getpagesize());
	buffer_put_string(out, "header_page");
	TRY(put_sized_file(root, "events/header_page", out));
	buffer_put_string(out, "header_event");
	TRY(put_sized_file(root, "events/header_event", out));
	buffer_put_u32(out, 0); /* ftrace's own formats */
	TRY(put_formats(root, &names, out));
	buffer_put_u32(out, 0); /* kallsyms */
	put_printk_formats(root, out);
	buffer_put_u64(out, 0); /* saved command names */
	return NULL;
}
