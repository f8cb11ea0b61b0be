fuzz_sources = tests/fuzz/convert.c tests/fuzz/dwarf.c tests/fuzz/runtimes.c \
	tests/fuzz/targets.c tests/fuzz/targets.h tests/fuzz/unwind.c
fuzz_sources += tests/fuzz/python.c

EXTRA_PROGRAMS += tests/fuzz/fuzzer tests/fuzz/replay
tests_fuzz_fuzzer_SOURCES = tests/fuzz/libfuzzer.c $(fuzz_sources)
tests_fuzz_fuzzer_LDADD = $(CONVERT_LIBS) $(RECORD_LIBS)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_replay_SOURCES = tests/fuzz/replay.c $(fuzz_sources)
tests_fuzz_replay_LDADD = $(CONVERT_LIBS) $(RECORD_LIBS)

# As one of check_PROGRAMS it would count as a test itself.
check_DATA = tests/fuzz/replay$(EXEEXT)
script_tests += tests/fuzz/test_replay.py
CLEANFILES += $(EXTRA_PROGRAMS)
EXTRA_DIST += tests/fuzz/kept tests/fuzz/python_seeds.py tests/fuzz/run.sh tests/fuzz/seeds.py

# For a shorter run: make fuzz FUZZ_SECONDS=30 FUZZ_TARGETS='perf unwind'
FUZZ_SECONDS = 600
FUZZ_TARGETS = kprof perf operf akaros unwind binary dwarf events kallsyms jit go jitdump hsperfdata
FUZZ_TARGETS += pprof python-binary python-memory
fuzz:
	$(SHELL) $(top_srcdir)/tests/fuzz/run.sh '$(abs_top_srcdir)' '$(abs_top_builddir)/fuzzing' \
		$(FUZZ_SECONDS) $(FUZZ_TARGETS)
