#include "record/history/jit_notes.h"

#include <inttypes.h>

#include "libutil/binary/perf_map.h"
#include "libutil/perf/records.h"
#include "libutil/range_map.h"

#define FIRST_COMPACTION MIB

/* The records that a process added, after those that it shares since a fork. */
struct jit_notes {
	struct jit_notes *earlier;
	size_t references;
	size_t earlier_size;
	size_t compact_at;
	struct buffer records;
};

struct jit_notes *jit_notes_share(struct jit_notes *notes)
{
	if (notes)
		notes->references++;
	return notes;
}

void jit_notes_release(struct jit_notes *notes)
{
	while (notes && !--notes->references) {
		struct jit_notes *earlier = notes->earlier;
		buffer_deinit(&notes->records);
		free(notes);
		notes = earlier;
	}
}

static size_t size_of(const struct jit_notes *notes)
{
	return notes ? notes->earlier_size + notes->records.size : 0;
}

struct buffer jit_notes_join(const struct jit_notes *notes)
{
	struct buffer all = { 0 };
	buffer_put_zeros(&all, size_of(notes));
	for (; notes; notes = notes->earlier) {
		if (notes->records.size)
			memcpy(all.data + notes->earlier_size, notes->records.data,
			       notes->records.size);
	}
	return all;
}

/* One piece of code: a line of a perf map, or else a whole record. */
struct piece {
	char *line;
	struct span record;
	bool is_in_use;
};

struct compaction {
	VECTOR(struct piece) pieces;
	struct range_map code;
};

static void enter(struct compaction *all, uint64_t start, uint64_t size, struct piece piece)
{
	range_map_insert(&all->code,
			 (struct range){ start, range_end(start, size), NULL, all->pieces.count });
	VECTOR_PUSH(&all->pieces, piece);
}

static void enter_line(void *context, const struct perf_map_line *line)
{
	enter(context, line->start, line->size,
	      (struct piece){ .line = must_format("%" PRIx64 " %" PRIx64 " %s\n", line->start,
						  line->size, line->name) });
}

static void flush_lines(struct buffer *records, struct buffer *lines)
{
	struct cursor text = cursor_over(buffer_span(lines), false);
	for (struct note_record note = { 0 };
	     perf_map_take_lines(&text, NOTE_MAX_BYTES, &note.bytes);)
		note_record_put(records, NOTE_JIT_LINES, &note);
	lines->size = 0;
}

/* Drops the pieces that later ones have replaced, and keeps the others in order. */
static void compact(struct jit_notes *notes)
{
	struct compaction all = { 0 };
	CLEANUP(buffer_deinit) struct buffer before = jit_notes_join(notes);
	struct cursor run = cursor_over(buffer_span(&before), false);
	struct note_record note;
	for (struct span record; record_next(&run, &record) && note_record_parse(record, &note);) {
		if (record_header(record.data).type == NOTE_JIT_LINES)
			perf_map_parse(note.bytes, enter_line, &all);
		else
			enter(&all, note.ip, note.sp, (struct piece){ .record = record });
	}
	RANGE_MAP_FOR_EACH (range, &all.code) {
		if (range->value < all.pieces.count)
			all.pieces.items[range->value].is_in_use = true;
	}
	jit_notes_release(TAKE(notes->earlier));
	notes->earlier_size = 0;
	buffer_deinit(&notes->records);
	CLEANUP(buffer_deinit) struct buffer lines = { 0 };
	VECTOR_FOR_EACH (piece, &all.pieces) {
		if (piece->is_in_use && piece->line) {
			buffer_put_text(&lines, piece->line);
		} else if (piece->is_in_use) {
			flush_lines(&notes->records, &lines);
			buffer_put_span(&notes->records, piece->record);
		}
		free(piece->line);
	}
	flush_lines(&notes->records, &lines);
	VECTOR_FREE(&all.pieces);
	range_map_clear(&all.code);
	notes->compact_at = 2 * notes->records.size;
}

void jit_notes_add(struct jit_notes **notes, struct span record)
{
	if (!*notes || (*notes)->references > 1) {
		struct jit_notes *shared = *notes;
		*notes = must_calloc(1, sizeof(**notes));
		**notes = (struct jit_notes){ .earlier = shared,
					      .references = 1,
					      .earlier_size = size_of(shared),
					      .compact_at = shared ? shared->compact_at : 0 };
	}
	buffer_put_span(&(*notes)->records, record);
	if (size_of(*notes) > (*notes)->compact_at + FIRST_COMPACTION)
		compact(*notes);
}
