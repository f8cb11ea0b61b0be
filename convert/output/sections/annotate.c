/* annotate: a function's source lines and instructions, each with its share. */
#include <inttypes.h>

#include "convert/output/summary/json_writer.h"
#include "convert/output/summary/text_table.h"
#include "convert/report/annotation.h"

/* A list of more rows than this is cut down to its heaviest, with some rows around each. */
#define LONGEST_LIST 60
#define CONTEXT_ROWS 2
#define TAB_COLUMNS 4

static int heaviest_first(const void *left, const void *right)
{
	const struct annotation_row *a = *(const struct annotation_row *const *)left,
				    *b = *(const struct annotation_row *const *)right;
	const int order = weight_heavier_first(a->total, b->total);
	return order ? order : COMPARE(a, b);
}

/* The caller frees it. */
static bool *choose_rows(const struct annotation_rows *rows, size_t top)
{
	const size_t count = rows->list.count;
	bool *is_shown = must_calloc(count, sizeof(*is_shown));
	VECTOR(const struct annotation_row *) ranked = { 0 };
	for (size_t i = 0; i < count; i++) {
		is_shown[i] = count <= LONGEST_LIST || top == SIZE_MAX;
		if (rows->list.items[i].total.samples)
			VECTOR_PUSH(&ranked, &rows->list.items[i]);
	}
	VECTOR_SORT(&ranked, heaviest_first);
	for (size_t i = 0; i < MIN(top, ranked.count); i++) {
		const size_t at = (size_t)(ranked.items[i] - rows->list.items);
		for (size_t near = at - MIN(at, CONTEXT_ROWS);
		     near < MIN(count, at + CONTEXT_ROWS + 1); near++)
			is_shown[near] = true;
	}
	VECTOR_FREE(&ranked);
	return is_shown;
}

struct sheet {
	struct text_table table;
	const struct annotation *annotation;
	const struct event_report *event;
};

static void add_share(struct sheet *sheet, struct weight part)
{
	if (part.samples)
		text_table_cell(&sheet->table, "%.2f%%",
				weight_share(part, sheet->event->all.weight));
	else
		text_table_cell(&sheet->table, "%s", "");
}

static void add_weights(struct sheet *sheet, struct weight self, struct weight total)
{
	const bool is_hot = weight_share(total, sheet->annotation->total) >= 10;
	sheet->table.tone = is_hot ? TONE_RED : total.samples ? TONE_PLAIN : TONE_FAINT;
	add_share(sheet, self);
	if (sheet->event->tally.has_stacks)
		add_share(sheet, total);
	/* A precision of 0 prints nothing for a 0. */
	text_table_cell(&sheet->table, "%.0" PRIu64, self.samples);
}

static void add_line(struct sheet *sheet, const struct annotation_row *row)
{
	CLEANUP(buffer_deinit) struct buffer text = { 0 };
	for (const char *c = row->text; c && *c; c++) {
		if (*c == '\t')
			buffer_printf(&text, "%*s", (int)(TAB_COLUMNS - text.size % TAB_COLUMNS),
				      "");
		else
			buffer_put_u8(&text, (uint8_t)*c);
	}
	text_table_cell(&sheet->table, "%.0" PRIu32, row->line);
	text_table_cell(&sheet->table, "%s", row->file ? buffer_text(&text) : "(no line)");
}

static void add_instruction(struct sheet *sheet, const struct annotation_row *row)
{
	text_table_cell(&sheet->table, "%" PRIx64, row->address);
	text_table_cell(&sheet->table, "%s", row->text ? row->text : "");
	if (row->file && row->line)
		text_table_cell(&sheet->table, "%s:%" PRIu32, basename(row->file), row->line);
}

/* A row that is no line or instruction. */
static void add_gap(struct sheet *sheet, struct weight self, const char *text)
{
	add_weights(sheet, self, (struct weight){ 0 });
	text_table_cell(&sheet->table, "%s", "");
	text_table_cell(&sheet->table, "%s", text);
	text_table_end_row(&sheet->table);
}

static void put_rows(const struct results *results, struct sheet *sheet,
		     const struct annotation_rows *rows, const struct terminal *terminal)
{
	const bool of_lines = rows == &sheet->annotation->lines;
	const struct annotation_row *items = rows->list.items;
	/* The last line is for the samples that have none. */
	const size_t count =
		rows->list.count - (of_lines && !items[rows->list.count - 1].total.samples);
	if (of_lines && !items->file)
		return;
	const char *const all[] = { "self",
				    "total",
				    event_is_waits(sheet->event->event) ? "waits" : "samples",
				    of_lines ? "line" : "address",
				    of_lines ? items->file : "instruction",
				    of_lines ? NULL : "line",
				    NULL };
	if (sheet->event->tally.has_stacks)
		text_table_init(&sheet->table, 4, all);
	else
		text_table_init(&sheet->table, 3,
				HEADINGS("share", all[2], all[3], all[4], all[5]));
	CLEANUP(freep) bool *is_shown = choose_rows(rows, output_top(&results->options));
	const struct annotation_row *last = items;
	for (size_t i = 0; i < count;) {
		const size_t first = i;
		struct weight hidden = { 0 };
		for (; i < count && !is_shown[i]; i++)
			weight_add(&hidden, items[i].self);
		if (i > first) {
			CLEANUP(freep) char *more = must_format("(%zu more)", i - first);
			add_gap(sheet, hidden, more);
			continue;
		}
		const struct annotation_row *row = &items[i++];
		if (of_lines && row->file && last->file && strcmp(row->file, last->file) != 0)
			add_gap(sheet, hidden, row->file);
		else if (!of_lines && i > 1 && is_shown[i - 2] &&
			 row[-1].address + row[-1].size != row->address && row->text)
			add_gap(sheet, hidden, "...");
		last = row;
		add_weights(sheet, row->self, row->total);
		(of_lines ? add_line : add_instruction)(sheet, row);
		text_table_end_row(&sheet->table);
	}
	text_table_finish(&sheet->table, terminal);
}

static void put_text(const struct results *results, const struct output_job *job,
		     const struct event_report *event, const struct terminal *terminal)
{
	struct annotation *annotation = job->state;
	annotation_weigh(annotation, event->event);
	CLEANUP(freep) char *title = shown_title(results->now.names, annotation->selection.first);
	buffer_put_u8(&terminal->outbuf->bytes, '\n');
	terminal_say(terminal, TONE_BOLD, "%s in %s: total %.2f%%, self %.2f%%", title,
		     basename(names_function(results->now.names, annotation->selection.first)
				      ->binary->name),
		     weight_share(annotation->total, event->all.weight),
		     weight_share(annotation->self, event->all.weight));
	if (!annotation->total.samples)
		return;
	struct sheet sheet = { .annotation = annotation, .event = event };
	put_rows(results, &sheet, &annotation->lines, terminal);
	if (annotation->instructions.list.count)
		put_rows(results, &sheet, &annotation->instructions, terminal);
}

static void put_json_rows(struct json *json, const char *key, const struct annotation_rows *rows)
{
	json_begin(json, key, '[');
	VECTOR_FOR_EACH (row, &rows->list) {
		if (!row->binary && !row->file && !row->total.samples)
			continue;
		json_begin(json, NULL, '{');
		if (row->binary)
			json_number(json, "address", row->address);
		json_text(json, "file", row->file);
		json_id(json, "line", row->file ? row->line : UINT32_MAX);
		json_text(json, "text", row->text);
		json_weight(json, row->self);
		json_total(json, row->total);
		json_end(json, '}');
	}
	json_end(json, ']');
}

static void put_json(const struct results *results, const struct output_job *job,
		     const struct event_report *event, struct json *json)
{
	(void)results;
	struct annotation *annotation = job->state;
	annotation_weigh(annotation, event->event);
	json_begin(json, "annotation", '{');
	json_function(json, annotation->selection.first);
	json_weight(json, annotation->self);
	json_total(json, annotation->total);
	put_json_rows(json, "lines", &annotation->lines);
	put_json_rows(json, "instructions", &annotation->instructions);
	json_end(json, '}');
}

static struct error *prepare(const struct results *results, struct output_job *job)
{
	job->state = must_calloc(1, sizeof(struct annotation));
	return error_with_status(
		annotation_init(job->state, &results->now, job->value, !results->options.no_inline),
		STATUS_USAGE);
}

static void release(void *annotation)
{
	annotation_deinit(annotation);
	free(annotation);
}

const struct output annotate_output = {
	.option = "annotate",
	.help = "show a function's lines and instructions",
	.kind = OUTPUT_SECTION,
	.needs = { .stacks = true, .inlined = true, .lines = true },
	.prepare = prepare,
	.release = release,
	.put_text = put_text,
	.put_json = put_json,
};
