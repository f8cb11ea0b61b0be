# The tests of libutil and the converter. The recorder and the readers list their own.
unit_tests += tests/unit/test_cache tests/unit/test_containers tests/unit/test_parse \
	tests/unit/test_round_trip tests/unit/test_symtab
tests_unit_test_cache_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_containers_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_parse_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_round_trip_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_symtab_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)

if BUILD_CONVERT
unit_tests += tests/unit/test_address_counts tests/unit/test_catalog tests/unit/test_demangle \
	tests/unit/test_expression tests/unit/test_jit tests/unit/test_order tests/unit/test_sites \
	tests/unit/test_timeline tests/unit/test_waits
tests_unit_test_address_counts_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_catalog_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_demangle_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_expression_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_jit_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_order_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_sites_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_timeline_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_waits_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)

script_tests += \
	tests/cli/test_browser.py \
	tests/cli/test_convert.py \
	tests/cli/test_other_machines.py \
	tests/cli/test_questions.py \
	tests/cli/test_every.py \
	tests/cli/test_flat.py \
	tests/cli/test_large.py \
	tests/cli/test_push.py \
	tests/cli/test_python_join.py \
	tests/cli/test_reports.py \
	tests/cli/test_stream.py \
	tests/cli/test_sum.py \
	tests/cli/test_unwind_aarch64.py \
	tests/cli/test_unwind_x86.py \
	tests/live/test_convert.py \
	tests/live/test_firefox.py \
	tests/live/test_go.py \
	tests/live/test_jit.py \
	tests/live/test_jit_option.py \
	tests/live/test_jitdump.py \
	tests/live/test_names_debug_files.py \
	tests/live/test_names_functions.py \
	tests/live/test_names_identity.py \
	tests/live/test_names_kernel.py \
	tests/live/test_names_mappings.py \
	tests/live/test_names_symbols.py \
	tests/live/test_names_vanishing.py \
	tests/live/test_python.py \
	tests/live/test_questions.py \
	tests/live/test_short_tasks.py \
	tests/live/test_page.py \
	tests/live/test_stacks.py \
	tests/live/test_watch.py \
	tests/live/test_waits.py

tests_python_probe_LDADD = $(RECORD_LIBS)
EXTRA_PROGRAMS += tests/python_probe
check_DATA += tests/python_probe$(EXEEXT)
endif
EXTRA_DIST += tests/bench tests/browser.py tests/fixtures tests/live/peers.py tests/naming.py \
	tests/golang.py tests/stepping.py \
	tests/jitted.py tests/live/runtimes.py tests/pprof_file.py tests/pyroscope.py \
	tests/reporting.py tests/stream_builder.py tests/unit/seeded.h

# Too slow, or in need of too much, for make check.
RUN_SCRIPT = KPROF_BUILD='$(abs_top_builddir)' $(PYTHON) -B
.PHONY: bench check-peers check-runtimes soak
EXTRA_PROGRAMS += tests/bench/drain
tests_bench_drain_LDADD = $(RECORD_LIBS)
bench: all tests/bench/drain$(EXEEXT)
	$(RUN_SCRIPT) $(top_srcdir)/tests/bench/bench.py $(ONLY)
soak: all
	$(RUN_SCRIPT) $(top_srcdir)/tests/bench/soak.py $(MINUTES)
check-runtimes: all
	$(RUN_SCRIPT) $(top_srcdir)/tests/tap.py $(top_srcdir)/tests/live/runtimes.py
.PHONY: soak-every
soak-every: all
	$(RUN_SCRIPT) $(top_srcdir)/tests/bench/soak_every.py $(MINUTES) $(PAUSE)
check-peers: all
	$(RUN_SCRIPT) $(top_srcdir)/tests/tap.py $(top_srcdir)/tests/live/peers.py
