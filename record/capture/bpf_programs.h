/*
 * bpf_programs: the BPF programs that are loaded already. It asks bpf(2), which needs
 * CAP_SYS_ADMIN. kallsyms lists them too, but without sizes, and code that it does not list, such
 * as a seccomp filter, lies between them and would take a neighbour's name.
 */
#ifndef RECORD_CAPTURE_BPF_PROGRAMS_H
#define RECORD_CAPTURE_BPF_PROGRAMS_H

#include "libutil/perf/records.h"

/* Appends a PERF_RECORD_KSYMBOL for each function of each. */
void bpf_programs_put(const struct sample_layout *layout, const struct sample_id *where,
		      struct buffer *out);

#endif
