/* folded: one line for each distinct stack, as flame graph tools read them. */
#include <inttypes.h>

#include "convert/output/output.h"
#include "convert/profile/paths.h"

void write_folded(const struct results *results, struct sink *sink)
{
	const struct counted *now = &results->now;
	CLEANUP(paths_deinit) struct paths paths;
	paths_init(&paths, (struct path_options){ .with_comm = true,
						  .with_inlined = !results->options.no_inline });
	paths_add(&paths, now->profile, now->names, profile_main_event(now->profile), false);
	paths_sort(&paths);
	VECTOR_FOR_EACH (path, &paths.sorted) {
		for (size_t depth = 0; depth < path->length; depth++) {
			const struct label *label = paths_label(&paths, path, depth);
			buffer_put(&sink->bytes, label->text, label->length);
			buffer_put_u8(&sink->bytes, depth + 1 < path->length ? ';' : ' ');
		}
		buffer_printf(&sink->bytes, "%" PRIu64 "\n",
			      output_weight(&results->options, path->weight));
		sink_drain(sink);
	}
}
