script_tests += \
	tests/live/test_jit.py \
	tests/live/test_names_debug_files.py \
	tests/live/test_names_identity.py \
	tests/live/test_names_kernel.py \
	tests/live/test_names_symbols.py
EXTRA_DIST += tests/naming.py

unit_tests += tests/unit/test_cache tests/unit/test_demangle tests/unit/test_jit \
	tests/unit/test_symtab
tests_unit_test_cache_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_demangle_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_jit_LDADD = $(CONVERT_LIBS) $(CMOCKA_LIBS)
tests_unit_test_symtab_LDADD = $(UTIL_LIBS) $(CMOCKA_LIBS)
