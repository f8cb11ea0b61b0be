/*
 * dump: one line for each record, with every field that was recorded and its names resolved.
 */
#ifndef CONVERT_OUTPUT_DUMP_H
#define CONVERT_OUTPUT_DUMP_H

#include "convert/model/names.h"
#include "convert/model/resolved.h"
#include "convert/output/sink.h"

void dump_sample(struct sink *sink, struct names *names, const struct resolved *sample);
/* For any other record, once the model has taken it in. */
void dump_record(struct sink *sink, struct names *names, const struct record *record);

#endif
