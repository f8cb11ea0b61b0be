script_tests += \
	tests/live/test_jit.py \
	tests/live/test_names_debug_files.py \
	tests/live/test_names_identity.py \
	tests/live/test_names_kernel.py \
	tests/live/test_names_symbols.py
EXTRA_DIST += tests/naming.py
