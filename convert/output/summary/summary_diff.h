/*
 * summary_diff: the tables of --diff in the text summary.
 */
#ifndef CONVERT_OUTPUT_SUMMARY_SUMMARY_DIFF_H
#define CONVERT_OUTPUT_SUMMARY_SUMMARY_DIFF_H

#include "convert/output/output.h"
#include "convert/output/summary/text_table.h"

/* Each table has at most `top` rows, then the rest in one, and the total. */
void write_summary_diff(const struct results *results, const struct terminal *terminal, size_t top);

#endif
