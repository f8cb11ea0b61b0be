check_PROGRAMS =
if HAVE_CMOCKA
check_PROGRAMS += $(unit_tests)
endif
TESTS = $(check_PROGRAMS) $(script_tests)
TEST_EXTENSIONS = .py

TAP_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP_DRIVER)
PY_LOG_DRIVER = $(TAP_DRIVER)
PY_LOG_COMPILER = $(PYTHON) -B $(top_srcdir)/tests/tap.py
AM_TESTS_ENVIRONMENT = export CMOCKA_MESSAGE_OUTPUT=TAP KPROF_BUILD='$(abs_top_builddir)';

EXTRA_DIST += $(script_tests) tests/tap.py tests/harness.py tests/workloads
