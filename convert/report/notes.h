/*
 * notes: the sentences that close a report, on all that makes it doubtful and what to do.
 * This is what the files behind report_add_notes() share. A note_*() adds nothing if all is well.
 */
#ifndef CONVERT_REPORT_NOTES_H
#define CONVERT_REPORT_NOTES_H

#include "convert/report/report.h"

/* What is worth a note must not read as 0.0%. */
#define LEAST_SHOWN 0.1
/* The kernel accounts for CPU time by the tick, so less than this is too rough. */
#define LEAST_ACCOUNTED (50 * NS_PER_MS)
#define NOTE(report, ...) VECTOR_PUSH(&(report)->notes, must_format(__VA_ARGS__))

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline double visible_percent(uint64_t part, uint64_t whole)
{
	return MAX(percent(part, whole), LEAST_SHOWN);
}

/* notes_time.c */
void note_missing_time(struct report *report, const struct model *model);
void note_skid(struct report *report);

/* notes_stacks.c */
void note_truncations(struct report *report, const struct model *model);

/* notes_python.c */
void note_python(struct report *report);

/* notes_names.c */
void note_names(struct report *report, struct names *names);
void note_runtimes(struct report *report, const struct model *model);
void note_lines(struct report *report);

#endif
