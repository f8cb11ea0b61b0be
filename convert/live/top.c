#include "convert/live/top.h"

#include "libutil/text.h"

#define FADE 0.5
/* Of the whole. */
#define LEAST_KEPT 1e-5
/* Periods are whole numbers, so this is a sample that is some seconds old at the least. */
#define FADED_AWAY 1e-3

struct call {
	double weight;
	uint64_t counted_for;
};

void top_init(struct top *top)
{
	*top = (struct top){ 0 };
	table_init(&top->functions, sizeof(struct top_row));
	table_init(&top->calls, sizeof(struct call));
}

static void row_deinit(struct top_row *row)
{
	free(row->name);
	free(row->binary);
}

void top_deinit(struct top *top)
{
	for (uint32_t i = 0; i < top->functions.count; i++)
		row_deinit(table_value(&top->functions, i));
	table_deinit(&top->functions);
	table_deinit(&top->calls);
}

uint64_t top_function(struct top *top, const char *name, const char *binary)
{
	const uint64_t id = key_text(name, key_text(binary, 0).low).low;
	struct top_row *row = table_ensure(&top->functions, key_number(id));
	if (!row->name)
		*row = (struct top_row){ .id = id,
					 .name = text_printable(name),
					 .binary = text_printable(basename(binary)) };
	return id;
}

void top_add(struct top *top, const uint64_t *functions, size_t depth, double weight)
{
	const uint64_t serial = ++top->stack_count;
	top->weight += weight;
	for (size_t i = 0; i < depth; i++) {
		struct top_row *row = table_find(&top->functions, key_number(functions[i]));
		row->self += i ? 0 : weight;
		row->total += row->counted_for == serial ? 0 : weight;
		row->counted_for = serial;
		if (!i)
			continue;
		struct call *call =
			table_ensure(&top->calls, key_pair(functions[i - 1], functions[i]));
		call->weight += call->counted_for == serial ? 0 : weight;
		call->counted_for = serial;
	}
}

void top_fade(struct top *top)
{
	top->weight *= FADE;
	const double least = MAX(top->weight * LEAST_KEPT, FADED_AWAY);
	for (uint32_t i = top->functions.count; i--;) {
		struct top_row *row = table_value(&top->functions, i);
		row->self *= FADE;
		row->total *= FADE;
		if (row->total >= least)
			continue;
		row_deinit(row);
		table_remove(&top->functions, *table_key(&top->functions, i));
	}
	for (uint32_t i = top->calls.count; i--;) {
		struct call *call = table_value(&top->calls, i);
		call->weight *= FADE;
		if (call->weight < least)
			table_remove(&top->calls, *table_key(&top->calls, i));
	}
}

struct top_view *top_view_create(const struct top *top)
{
	struct top_view *view = must_calloc(1, sizeof(*view));
	const double percent = 100 / MAX(top->weight, FADED_AWAY);
	for (uint32_t i = 0; i < top->functions.count; i++) {
		const struct top_row *row = table_value(&top->functions, i);
		VECTOR_PUSH(&view->rows,
			    (struct top_row){ row->id, must_strdup(row->name),
					      must_strdup(row->binary), row->self * percent,
					      row->total * percent, 0 });
	}
	for (uint32_t i = 0; i < top->calls.count; i++) {
		const struct key *ends = table_key(&top->calls, i);
		const struct call *call = table_value(&top->calls, i);
		const uint32_t caller = table_index(&top->functions, key_number(ends->low));
		if (caller != TABLE_NONE)
			VECTOR_PUSH(&view->calls, (struct top_call){ ends->high, caller,
								     call->weight * percent });
	}
	return view;
}

void top_view_destroy(struct top_view *view)
{
	if (!view)
		return;
	VECTOR_FOR_EACH (row, &view->rows)
		row_deinit(row);
	VECTOR_FREE(&view->rows);
	VECTOR_FREE(&view->calls);
	free(view->heading);
	free(view);
}

static int by_total_first(const void *left, const void *right)
{
	const struct top_row *a = left, *b = right;
	const int order = COMPARE(b->total, a->total);
	return order ? order : strcmp(a->name, b->name);
}

static int by_self_first(const void *left, const void *right)
{
	const struct top_row *a = left, *b = right;
	const int order = COMPARE(b->self, a->self);
	return order ? order : by_total_first(a, b);
}

void top_view_rank(const struct top_view *view, bool by_total, struct top_lines *lines)
{
	lines->list.count = 0;
	VECTOR_FOR_EACH (row, &view->rows)
		VECTOR_PUSH(&lines->list, *row);
	VECTOR_SORT(&lines->list, by_total ? by_total_first : by_self_first);
}

void top_view_callers(const struct top_view *view, uint64_t callee, struct top_lines *lines)
{
	lines->list.count = 0;
	VECTOR_FOR_EACH (call, &view->calls) {
		if (call->callee != callee)
			continue;
		struct top_row caller = view->rows.items[call->caller];
		caller.total = call->share;
		VECTOR_PUSH(&lines->list, caller);
	}
	VECTOR_SORT(&lines->list, by_total_first);
}

char *top_format(const struct top_row *row, unsigned columns, size_t name_width)
{
	struct buffer line = { 0 };
	for (unsigned column = COLUMNS_SELF; column <= COLUMNS_TOTAL; column *= 2) {
		const bool is_self = column == COLUMNS_SELF;
		if ((columns & column) && row)
			buffer_printf(&line, "%6.2f%%  ", is_self ? row->self : row->total);
		else if (columns & column)
			buffer_printf(&line, "%7s  ", is_self ? "self" : "total");
	}
	const size_t start = line.size;
	text_put_shortened(&line, row ? row->name : "function", name_width);
	const size_t width = MIN(text_width(buffer_text(&line) + start), name_width);
	buffer_printf(&line, "%*s  %s", (int)(name_width - width), "",
		      row ? row->binary : "binary");
	return buffer_text(&line);
}
