# Each folder lists its own sources and tests in a local.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir) $(ELF_CFLAGS) $(DW_CFLAGS) $(POPT_CFLAGS) \
	$(ZSTD_CFLAGS) $(XXHASH_CFLAGS) $(ZLIB_CFLAGS) $(LZMA_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra
# D leaves out times and owners, so that builds are reproducible.
ARFLAGS = crD

bin_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
dist_man_MANS = doc/kprof.7
dist_doc_DATA = doc/guide.md doc/flamegraph.svg doc/page.png
examplesdir = $(docdir)/examples
dist_examples_DATA = doc/examples/service.c doc/examples/words.c
EXTRA_DIST = bootstrap doc/dev .ci .clang-format .clang-tidy
dist-hook:
	rm -rf $(distdir)/.ci/node/node_modules
CLEANFILES =
# cmocka programs, and Python modules for tests/tap.py.
unit_tests =
script_tests =

include libutil/local.mk
include record/local.mk
include convert/local.mk
include packaging/local.mk
include tests/suites.mk
include tests/local.mk
