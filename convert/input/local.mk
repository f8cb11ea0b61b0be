noinst_LIBRARIES += convert/input/libinput.a
convert_input_libinput_a_SOURCES = \
	convert/input/akaros.c \
	convert/input/feed.c convert/input/feed.h \
	convert/input/input.c convert/input/input.h \
	convert/input/kprof.c \
	convert/input/kprof_decoder.c convert/input/kprof_decoder.h \
	convert/input/kprof_facts.c convert/input/kprof_facts.h \
	convert/input/kprof_scanner.c convert/input/kprof_scanner.h \
	convert/input/operf.c \
	convert/input/operf_plan.c convert/input/operf_plan.h \
	convert/input/perf.c convert/input/perf_reader.h \
	convert/input/perf_build_ids.c \
	convert/input/perf_dumps.c \
	convert/input/perf_events.c \
	convert/input/perf_features.c \
	convert/input/perf_records.c \
	convert/input/perf_repair.c \
	convert/input/perf_samples.c \
	convert/input/perf_tracing.c \
	convert/input/record_stream.c convert/input/record_stream.h \
	convert/input/source.c convert/input/source.h \
	convert/input/swap.c convert/input/swap.h

unit_tests += tests/unit/test_input_swap
tests_unit_test_input_swap_LDADD = convert/input/libinput.a $(UTIL_LIBS) $(CMOCKA_LIBS)
script_tests += \
	tests/cli/test_foreign_corpus.py \
	tests/cli/test_foreign_operf.py \
	tests/cli/test_foreign_perf.py \
	tests/cli/test_foreign_small_systems.py \
	tests/live/test_perf_input.py
EXTRA_DIST += tests/foreign.py tests/foreign_case.py

include tests/fuzz/local.mk
