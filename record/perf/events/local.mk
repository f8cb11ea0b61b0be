noinst_LIBRARIES += record/perf/events/libevents.a
record_perf_events_libevents_a_SOURCES = \
	record/perf/events/generic.c record/perf/events/generic.h \
	record/perf/events/libpfm.c record/perf/events/libpfm.h \
	record/perf/events/list.c record/perf/events/list.h \
	record/perf/events/lookup.c record/perf/events/lookup.h \
	record/perf/events/names.c record/perf/events/names.h \
	record/perf/events/pmu.c record/perf/events/pmu.h \
	record/perf/events/spec.h \
	record/perf/events/syntax.c record/perf/events/syntax.h \
	record/perf/events/terms.c record/perf/events/terms.h \
	record/perf/events/tracefs.c record/perf/events/tracefs.h

EVENTS_LIBS = record/perf/events/libevents.a

unit_tests += tests/unit/test_event_spec
tests_unit_test_event_spec_LDADD = $(EVENTS_LIBS) $(UTIL_LIBS) $(CMOCKA_LIBS)
script_tests += tests/live/test_events.py
