/*
 * pyroscope: turns an interval into requests for Grafana Pyroscope's POST /ingest: a pprof profile
 * for each service and event, in parts if it exceeds the server's default limits.
 */
#ifndef CONVERT_PUSH_PYROSCOPE_H
#define CONVERT_PUSH_PYROSCOPE_H

#include "convert/output/output.h"
#include "convert/push/uploads.h"

/* Neither error quotes the URL, which may hold a password. */
MUST_CHECK struct error *pyroscope_check_url(const char *url);
MUST_CHECK struct error *pyroscope_check_labels(const struct labels *labels);

struct profile_needs pyroscope_needs(const struct labels *labels);

void pyroscope_push(struct uploads *uploads, const char *url, const struct results *results);

#endif
