#include "record/progress.h"

#include "libutil/os/log.h"
#include "libutil/text.h"

void progress_init(struct progress *progress, const struct event_table *events,
		   const struct destination *destination, bool has_command)
{
	*progress = (struct progress){ events, destination, has_command, { -1 } };
	if (has_command) {
		log_progress_aside();
		terminal_watch_init(&progress->terminal);
	}
}

void progress_deinit(struct progress *progress)
{
	if (progress->has_command)
		terminal_watch_deinit(&progress->terminal);
}

void progress_show(struct progress *progress, uint64_t elapsed, uint64_t sample_count)
{
	if (progress->has_command && !terminal_is_quiet(&progress->terminal))
		return;
	uint64_t lost = 0;
	VECTOR_FOR_EACH (event, &progress->events->list)
		lost += (*event)->totals.lost + (*event)->totals.dropped_samples;
	const struct destination *destination = progress->destination;
	const bool has_size = !destination->holds_back;
	log_progress("%s, %s sample%s, %s lost%s%s", text_duration(elapsed).text,
		     text_count(sample_count).text, text_plural(sample_count),
		     text_count(lost).text, has_size ? ", " : "",
		     has_size ? text_size(atomic_load(&destination->size)).text : "");
	terminal_forget_writes(&progress->terminal);
}

static void put_next_command(struct buffer *line, const struct output *output)
{
	if (!output_is_file(output))
		return;
	CLEANUP(freep) char *path = outfile_find(output->file);
	if (!path) {
		buffer_printf(line, "; another program has since moved or deleted %s",
			      output->name);
		return;
	}
	buffer_printf(line, " in %s; next: kprof-convert", path);
	if (strcmp(path, DEFAULT_OUTPUT) != 0) {
		buffer_put_text(line, *path == '-' ? " ./" : " ");
		text_put_shell_word(line, path);
	}
}

void progress_close(const struct progress *progress, const struct summary *summary,
		    const struct output *output)
{
	const struct event_totals *totals = &summary->totals;
	const struct event_table *events = progress->events;
	CLEANUP(buffer_deinit) struct buffer line = { 0 };
	/* The oldest round that is held may reach back further than was asked for. */
	buffer_printf(&line, "%s%s sample%s", progress->destination->holds_back ? "about " : "",
		      text_count(summary->samples).text, text_plural(summary->samples));
	if (events->list.count == 1U + events->list.items[events->list.count - 1]->is_off_cpu)
		buffer_printf(&line, " of %s", events->list.items[0]->name);
	buffer_printf(&line, ", %s lost", text_count(totals->lost).text);
	if (summary->lost_wait_records)
		buffer_printf(&line, ", %s record%s of waits lost",
			      text_count(summary->lost_wait_records).text,
			      text_plural(summary->lost_wait_records));
	if (totals->dropped_samples || totals->dropped_stacks)
		buffer_printf(&line, ", %s samples and %s stacks dropped as the output fell behind",
			      text_count(totals->dropped_samples).text,
			      text_count(totals->dropped_stacks).text);
	buffer_printf(&line, ", %s", text_size(summary->size).text);
	put_next_command(&line, output);
	log_note("%s", buffer_text(&line));
}
