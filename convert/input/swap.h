/*
 * swap: brings attrs and records from the other byte order into this machine's.
 */
#ifndef CONVERT_INPUT_SWAP_H
#define CONVERT_INPUT_SWAP_H

#include "libutil/perf/event_table.h"

/* Reads an attr of any size, in either order. What it lacks is zero; what we lack is dropped. */
void swap_read_attr(struct span bytes, bool swapped, struct perf_event_attr *attr);

/* Clears the flags and reserved fields that were given a meaning after perf 6.1. */
void swap_forget_new_flags(struct perf_event_attr *attr);

/* The header that `bytes` starts with, in either order. Its size is 0 if it is not complete. */
struct perf_event_header swap_read_header(struct span bytes, bool swapped);

/*
 * Swaps in place the kernel records and notes that `data` starts with, and returns their size.
 * It stops before a record that is not complete, or of a type from RECORD_FIRST_USER_TYPE up to
 * NOTE_FIRST. Of a record that makes no sense, only the header is sure to be swapped.
 */
size_t swap_records(const struct event_table *events, uint8_t *data, size_t size);
/* The same for other tools' inputs: it stops at notes too. */
size_t swap_kernel_records(const struct event_table *events, uint8_t *data, size_t size);

#endif
