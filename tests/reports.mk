dist_man_MANS += doc/kprof-convert.1 doc/kprof-session.5
script_tests += tests/cli/test_browser.py tests/cli/test_convert.py tests/cli/test_reports.py \
	tests/cli/test_stream.py tests/live/test_convert.py
EXTRA_DIST += tests/fixtures tests/live/peers.py tests/stream_builder.py

.PHONY: check-peers
check-peers: all
	KPROF_BUILD='$(abs_top_builddir)' $(PYTHON) -B $(top_srcdir)/tests/tap.py \
		$(top_srcdir)/tests/live/peers.py
