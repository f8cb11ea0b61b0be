noinst_LIBRARIES += record/events/libevents.a
record_events_libevents_a_SOURCES = \
	record/events/generic.c record/events/generic.h \
	record/events/libpfm.c record/events/libpfm.h \
	record/events/list.c \
	record/events/lookup.c record/events/lookup.h \
	record/events/names.c record/events/names.h \
	record/events/pmu.c record/events/pmu.h \
	record/events/spec.c record/events/spec.h \
	record/events/terms.c record/events/terms.h \
	record/events/tracefs.c record/events/tracefs.h

EVENTS_LIBS = record/events/libevents.a

unit_tests += tests/unit/test_event_spec
tests_unit_test_event_spec_LDADD = $(EVENTS_LIBS) $(UTIL_LIBS) $(CMOCKA_LIBS)
script_tests += tests/live/test_events.py
