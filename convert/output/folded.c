/* folded: one line for each distinct stack, as flame graph tools read them. */
#include <inttypes.h>

#include "convert/output/output.h"
#include "convert/profile/paths.h"

void write_folded(const struct results *results, struct sink *sink)
{
	const struct counted *now = &results->now;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, PATHS_FOLDED, !results->options.no_inline);
	paths_add(&paths, now->profile, now->names, results->main_event, false);
	paths_sort(&paths);
	/* Sorted lines start alike, so each is made from the one before. */
	CLEANUP(buffer_deinit) struct buffer line = { 0 };
	VECTOR(size_t) ends = { 0 };
	VECTOR_FOR_EACH (path, &paths.sorted) {
		ends.count = ends.count ? paths_shared_steps(&paths, path - 1, path) : 0;
		line.size = ends.count ? ends.items[ends.count - 1] : 0;
		while (ends.count < path->length) {
			const struct label *label = paths_label(&paths, path, ends.count);
			buffer_put(&line, label->text, label->length);
			buffer_put_u8(&line, ';');
			VECTOR_PUSH(&ends, line.size);
		}
		buffer_put(&sink->bytes, buffer_text(&line), line.size - 1);
		buffer_printf(&sink->bytes, " %" PRIu64 "\n",
			      output_weight(&results->options, path->weight));
		sink_drain(sink);
	}
	VECTOR_FREE(&ends);
}
