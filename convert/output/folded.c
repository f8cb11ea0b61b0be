/* folded: one line for each distinct stack, as flame graph tools read them. */
#include <inttypes.h>
#include <stdio.h>

#include "convert/output/output.h"
#include "convert/report/paths.h"

struct folder {
	const struct output_options *options;
	struct outbuf *outbuf;
	struct buffer line;  /* The frames that are entered, each with a ';' behind it. */
	VECTOR(size_t) ends; /* Of each of those. */
};

static void enter(void *context, uint32_t depth, const struct label *label,
		  const struct path_weight *self)
{
	struct folder *folder = context;
	folder->line.size = depth ? folder->ends.items[depth - 1] : 0;
	buffer_put(&folder->line, label->text, label->length);
	if (self) {
		buffer_put_span(&folder->outbuf->bytes, buffer_span(&folder->line));
		char weight[sizeof(" 18446744073709551615\n")];
		snprintf(weight, sizeof(weight), " %" PRIu64 "\n",
			 output_weight(folder->options, self->weight));
		buffer_put_text(&folder->outbuf->bytes, weight);
		outbuf_drain(folder->outbuf);
	}
	buffer_put_u8(&folder->line, ';');
	folder->ends.count = depth;
	VECTOR_PUSH(&folder->ends, folder->line.size);
}

static void write_folded(const struct results *results, struct output_job *job)
{
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, PATHS_FOLDED, !results->options.no_inline);
	paths_add(&paths, results->now.profile, results->now.names, results->main_event, false);
	if (results->options.invert)
		paths_invert(&paths);
	struct folder folder = { .options = &results->options, .outbuf = &job->outbuf };
	paths_visit(&paths, enter, &folder);
	buffer_deinit(&folder.line);
	VECTOR_FREE(&folder.ends);
}

const struct output folded_output = {
	.option = "folded",
	.help = "write folded stacks",
	.kind = OUTPUT_FILE,
	.needs = { .stacks = true, .inlined = true, .comm = true },
	.shows_one_event = true,
	.write = write_folded,
};
