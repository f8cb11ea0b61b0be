noinst_LIBRARIES += convert/input/libinput.a
convert_input_libinput_a_SOURCES = \
	convert/input/akaros.c \
	convert/input/feed.c convert/input/feed.h \
	convert/input/input.c convert/input/input.h \
	convert/input/mapper.c convert/input/mapper.h \
	convert/input/record_stream.c convert/input/record_stream.h \
	convert/input/source.c convert/input/source.h \
	convert/input/swap.c convert/input/swap.h \
	convert/input/kprof/decoder.c convert/input/kprof/decoder.h \
	convert/input/kprof/facts.c convert/input/kprof/facts.h \
	convert/input/kprof/kprof.c \
	convert/input/kprof/scanner.c convert/input/kprof/scanner.h \
	convert/input/operf/operf.c \
	convert/input/operf/plan.c convert/input/operf/plan.h \
	convert/input/perf/build_ids.c \
	convert/input/perf/events.c \
	convert/input/perf/features.c \
	convert/input/perf/perf.c \
	convert/input/perf/reader.h \
	convert/input/perf/records.c \
	convert/input/perf/repair.c \
	convert/input/perf/samples.c \
	convert/input/perf/stack_copies.c \
	convert/input/perf/tracing.c \
	convert/input/pprof/message.c convert/input/pprof/message.h \
	convert/input/pprof/pprof.c \
	convert/input/pprof/types.c convert/input/pprof/types.h

unit_tests += tests/unit/test_input_swap
tests_unit_test_input_swap_LDADD = convert/input/libinput.a convert/core/libcore.a $(UTIL_LIBS) $(ZLIB_LIBS) $(CMOCKA_LIBS)
script_tests += \
	tests/cli/test_foreign_corpus.py \
	tests/cli/test_foreign_operf.py \
	tests/cli/test_foreign_perf.py \
	tests/cli/test_foreign_small_systems.py \
	tests/live/test_perf_input.py
EXTRA_DIST += tests/foreign.py tests/foreign_case.py

include tests/fuzz/local.mk
