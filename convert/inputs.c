#include "convert/inputs.h"

#include <inttypes.h>

#include "convert/interrupt.h"
#include "libutil/os/log.h"
#include "libutil/text.h"

static bool is_stdin(const struct input *input)
{
	return strcmp(input->path, "-") == 0;
}

const char *input_name(const struct input *input)
{
	return is_stdin(input) ? "standard input" : input->path;
}

static struct error *input_open(struct input *input)
{
	input->is_open = true;
	return source_open(&input->source, input->path);
}

static void input_close(struct input *input)
{
	if (input->is_open)
		source_deinit(&input->source);
	input->is_open = false;
}

struct error *inputs_add_unseen(struct inputs *inputs, const char *path,
				const struct input_format *format)
{
	VECTOR_PUSH(&inputs->list, (struct input){ .path = path, .format = format });
	struct input *input = &inputs->list.items[inputs->list.count - 1];
	TRY(input_open(input));
	if (!input->source.is_seekable)
		interrupt_read_on();
	return NULL;
}

struct error *inputs_add(struct inputs *inputs, const char *path, const struct input_format *format)
{
	TRY(inputs_add_unseen(inputs, path, format));
	struct input *input = &inputs->list.items[inputs->list.count - 1];
	TRY(input_identify(&input->source, &input->format));
	if (inputs->list.count > 1 && input->source.is_seekable && !is_stdin(input))
		input_close(input);
	return NULL;
}

void inputs_deinit(struct inputs *inputs)
{
	VECTOR_FOR_EACH (input, &inputs->list)
		input_close(input);
	VECTOR_FREE(&inputs->list);
}

static void say_damage(const char *name, const struct recording *recording)
{
	VECTOR_FOR_EACH (reason, &recording->damage)
		log_problem("%s: %s", name, *reason);
	if (recording->damage_count > recording->damage.count)
		log_problem("%s: and %" PRIu64 " more such faults", name,
			    recording->damage_count - recording->damage.count);
	if (recording->bad_records)
		log_problem("%s: skipped %" PRIu64 " record%s, malformed or of no known event",
			    name, recording->bad_records, text_plural(recording->bad_records));
}

struct error *input_feed(struct input *input, struct pipeline *pipeline, bool *is_complete)
{
	if (!input->is_open)
		TRY(input_open(input));
	TRY(pipeline_read(pipeline, input->format, &input->source));
	input_close(input);
	say_damage(input_name(input), &pipeline->recording);
	*is_complete &= recording_is_complete(&pipeline->recording);
	return NULL;
}
