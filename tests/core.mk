# Tests of the shared library, the order stage and the unwinder.
unit_tests += tests/unit/test_containers tests/unit/test_parse tests/unit/test_round_trip
tests_unit_test_containers_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_parse_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_round_trip_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
EXTRA_DIST += tests/unit/seeded.h

if BUILD_CONVERT
unit_tests += tests/unit/test_order
tests_unit_test_order_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
endif
script_tests += tests/cli/test_unwind_aarch64.py tests/live/test_stacks.py tests/live/test_waits.py

EXTRA_DIST += tests/bench
.PHONY: bench soak
bench: all
	KPROF_BUILD='$(abs_top_builddir)' $(PYTHON) -B $(top_srcdir)/tests/bench/bench.py $(ONLY)
soak: all
	KPROF_BUILD='$(abs_top_builddir)' $(PYTHON) -B $(top_srcdir)/tests/bench/soak.py $(MINUTES)
