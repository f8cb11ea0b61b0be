dist_man_MANS += doc/kprof-convert.1 doc/kprof-session.5
script_tests += tests/cli/test_stream.py
EXTRA_DIST += tests/fixtures tests/stream_builder.py
