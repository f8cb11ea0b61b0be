noinst_LIBRARIES += libutil/libutil.a
libutil_libutil_a_SOURCES = \
	libutil/attr_name.c libutil/attr_name.h \
	libutil/background.c libutil/background.h \
	libutil/base.c libutil/base.h \
	libutil/buffer.c libutil/buffer.h \
	libutil/build_id.c libutil/build_id.h \
	libutil/cache.c libutil/cache.h \
	libutil/cursor.h \
	libutil/error.c libutil/error.h \
	libutil/event_table.c libutil/event_table.h \
	libutil/facts.c libutil/facts.h \
	libutil/fingerprint.c libutil/fingerprint.h \
	libutil/frame.c libutil/frame.h \
	libutil/host.c libutil/host.h \
	libutil/io.c libutil/io.h \
	libutil/kallsyms.c libutil/kallsyms.h \
	libutil/keypress.c libutil/keypress.h \
	libutil/log.c libutil/log.h \
	libutil/outfile.c libutil/outfile.h \
	libutil/owner.c libutil/owner.h \
	libutil/parse.c libutil/parse.h \
	libutil/perf_abi.h \
	libutil/range_map.c libutil/range_map.h \
	libutil/recording.c libutil/recording.h \
	libutil/records.c libutil/records.h \
	libutil/sample.c libutil/sample.h \
	libutil/stage.c libutil/stage.h \
	libutil/symtab.c libutil/symtab.h \
	libutil/table.c libutil/table.h \
	libutil/tasks.c libutil/tasks.h \
	libutil/text.c libutil/text.h

UTIL_LIBS = libutil/libutil.a $(ELF_LIBS) $(ZSTD_LIBS) $(XXHASH_LIBS)
