TEST_EXTENSIONS = .py
TAP_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP_DRIVER)
PY_LOG_DRIVER = $(TAP_DRIVER)
AM_TESTS_ENVIRONMENT = export KPROF_BUILD='$(abs_top_builddir)';

if HAVE_CMOCKA
check_PROGRAMS = $(unit_tests)
TESTS = $(script_tests) $(unit_tests)
# A cross build runs them with: make check EMULATOR=qemu-s390x
LOG_COMPILER = $(SHELL) $(top_srcdir)/tests/unit.sh $(EMULATOR)
else
# Each unit test's source stands in for it, and counts as skipped.
TESTS = $(script_tests) $(unit_tests:=.c)
LOG_COMPILER = $(SHELL) $(top_srcdir)/tests/skip.sh cmocka
endif

if HAVE_PYTHON
PY_LOG_COMPILER = $(PYTHON) -B $(top_srcdir)/tests/tap.py
else
PY_LOG_COMPILER = $(SHELL) $(top_srcdir)/tests/skip.sh python3
endif

# A sampler in user space needs its turn on a CPU, so these wait until the other tests are done.
timed_logs = $(filter tests/live/test_timer_%.log tests/live/test_python.log,$(TEST_LOGS))
$(timed_logs): | $(filter-out $(timed_logs),$(TEST_LOGS))
tests/live/test_timer_shared.log: | $(filter %/test_timer_samples.log,$(TEST_LOGS))
tests/live/test_python.log: | $(filter %/test_timer_unnoticed.log,$(TEST_LOGS))

EXTRA_DIST += $(script_tests) tests/coverage.sh tests/harness.py tests/skip.sh tests/tap.py \
	tests/unit.sh tests/vm tests/workloads

# All guests, or some: make vm-check GUESTS=arm64-6.12
.PHONY: vm-check
vm-check:
	$(top_srcdir)/tests/vm/run $(GUESTS)
clean-local:
	rm -rf vm-check

.PHONY: coverage
coverage:
	$(SHELL) $(top_srcdir)/tests/coverage.sh '$(abs_top_srcdir)' '$(abs_top_builddir)/coverage'
