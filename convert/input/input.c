#include "convert/input/input.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include "libutil/parse.h"

static const struct input_format *const formats[] = { &kprof_format, &perf_format, &operf_format,
						      &akaros_format, &pprof_format };

/* A gzip stream starts with its code tables. */
#define GZIP_HEAD_SIZE KIB
#define GZIP_MAGIC "\x1f\x8b"
#define MAGIC(text) text, sizeof(text) - 1

/* What people name by mistake. */
static const struct {
	const char *magic;
	size_t size;
	const char *kind;
	const char *advice;
} lookalikes[] = {
	{ MAGIC(GZIP_MAGIC), "compressed with gzip", "unpack it: zcat FILE | kprof-convert -" },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd",
	  "unpack it: zstdcat FILE | kprof-convert -" },
	{ MAGIC("\3757zXZ"), "compressed with xz", "unpack it: xzcat FILE | kprof-convert -" },
	{ MAGIC("BZh"), "compressed with bzip2", "unpack it: bzcat FILE | kprof-convert -" },
	{ MAGIC("PK\3\4"), "a zip archive", "unpack it first" },
	{ MAGIC("\177ELF"), "an ELF program or library, not a recording",
	  "record a run of it first: kprof-record -- COMMAND" },
};

struct error *input_format_by_name(const char *name, const struct input_format **out)
{
	CLEANUP(freep) char *copy = must_strdup(name);
	const char *wanted = parse_trim(copy);
	CLEANUP(buffer_deinit) struct buffer known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcasecmp(wanted, formats[i]->name) == 0) {
			*out = formats[i];
			return NULL;
		}
		buffer_printf(&known, "%s%s", i ? ", " : "", formats[i]->name);
	}
	return error_advise(error_new("'%s' is not an input format", name), "use one of %s",
			    buffer_text(&known));
}

/* Of the directory that perf record --threads writes, the file with the header. */
static struct error *enter_directory(struct source *source)
{
	CLEANUP(freep) char *path = must_format("%s/data", source->name);
	source_deinit(source);
	return source_open(source, path);
}

static struct error *refuse_directory(const struct source *source)
{
	struct error *err = error_new("%s is a directory, not a recording", source->name);
	static const char *const usual[] = { "session.dat", "perf.data", "data",
					     "samples/operf.data" };
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		if (faccessat(source->fd, usual[i], F_OK, 0) == 0)
			return error_advise(err, "name the file in it: %s/%s", source->name,
					    usual[i]);
	}
	return error_advise(err, "name the recording's file");
}

static bool is_text(struct span head)
{
	for (size_t i = 0; i < head.size; i++) {
		if (iscntrl(head.data[i]) && !isspace(head.data[i]))
			return false;
	}
	return true;
}

/* NULL if the input is nothing that we can name. */
static struct error *refuse_lookalike(const struct source *source, struct span head)
{
	for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++) {
		if (head.size >= lookalikes[i].size &&
		    memcmp(head.data, lookalikes[i].magic, lookalikes[i].size) == 0)
			return error_advise(error_new("%s is %s", source->name, lookalikes[i].kind),
					    "%s", lookalikes[i].advice);
	}
	if (is_text(head))
		return error_advise(error_new("%s is text, not a recording", source->name),
				    "name the file that kprof-record, perf record or operf wrote");
	return NULL;
}

static const struct input_format *format_by_magic(struct span head)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i]->has_magic && formats[i]->has_magic(head))
			return formats[i];
	}
	return NULL;
}

struct error *input_identify(struct source *source, const struct input_format **format)
{
	if (S_ISDIR(source->status.st_mode) && faccessat(source->fd, "data.0", F_OK, 0) == 0)
		TRY(enter_directory(source));
	if (S_ISDIR(source->status.st_mode))
		return refuse_directory(source);
	struct span head;
	TRY(source_peek(source, INPUT_HEAD_SIZE, &head));
	const size_t wanted =
		head.size >= strlen(GZIP_MAGIC) && memcmp(head.data, MAGIC(GZIP_MAGIC)) == 0 ?
			GZIP_HEAD_SIZE :
			INPUT_HEAD_SIZE;
	TRY(source_peek(source, wanted, &head));
	head.size = MIN(head.size, wanted);
	if (!head.size)
		return error_advise(
			error_new("%s is empty", source->name),
			"the recorder wrote nothing: look at what it said, and record again");
	const struct input_format *named = *format;
	const struct input_format *found = format_by_magic(head);
	if (found && named && found != named)
		return error_advise(error_new("%s is in the %s format, not the %s format",
					      source->name, found->name, named->name),
				    "leave out --input-format");
	if (found) {
		*format = found;
		return NULL;
	}
	TRY(refuse_lookalike(source, head));
	if (named && !named->has_magic)
		return NULL;
	if (named)
		return error_advise(
			error_new("%s is not in the %s format", source->name, named->name),
			"check that it is the right file, and that its start is intact");
	return error_advise(
		error_new("%s is not a recording from kprof, perf or operf, nor a pprof profile",
			  source->name),
		"if it is an Akaros stream, add --input-format akaros");
}

struct error *input_read(const struct input_format *format, struct source *source,
			 struct recording *recording, struct stage *next)
{
	struct feed feed = { .recording = recording, .next = next };
	TRY(format->read(source, &feed));
	feed_name_events(&feed);
	TRY(next->finish(next));
	/* Records that were waiting in a mapped part of it may have turned to zeros. */
	if (source_has_shrunk(source))
		return error_advise(
			error_new("%s was cut short while it was being read", source->name),
			"convert it again once nothing writes to it");
	return NULL;
}
