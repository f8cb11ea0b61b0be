/*
 * page_data: what a page shows, gzipped: a JSON object, a NUL, and columns of LEB128 numbers for
 * all that grows with the samples. script/profile.js reads it, and has the types of its keys.
 */
#ifndef CONVERT_OUTPUT_HTML_PAGE_DATA_H
#define CONVERT_OUTPUT_HTML_PAGE_DATA_H

#include "convert/output/output.h"
#include "convert/profile/timeline.h"

void page_data_put(struct buffer *gzipped, const struct results *results,
		   const struct timeline *timeline);

#endif
