noinst_LIBRARIES += libutil/libutil.a
libutil_libutil_a_SOURCES = \
	libutil/base.c libutil/base.h \
	libutil/buffer.c libutil/buffer.h \
	libutil/command_line.c libutil/command_line.h \
	libutil/cursor.h \
	libutil/error.c libutil/error.h \
	libutil/libc_gaps.h \
	libutil/parse.c libutil/parse.h \
	libutil/radix_sort.h \
	libutil/range_map.c libutil/range_map.h \
	libutil/spelling.c libutil/spelling.h \
	libutil/table.c libutil/table.h \
	libutil/text.c libutil/text.h \
	libutil/binary/archive.c libutil/binary/archive.h \
	libutil/binary/build_id.c libutil/binary/build_id.h \
	libutil/binary/cache.c libutil/binary/cache.h \
	libutil/binary/fingerprint.c libutil/binary/fingerprint.h \
	libutil/binary/jit_code.c libutil/binary/jit_code.h \
	libutil/binary/jitdump.c libutil/binary/jitdump.h \
	libutil/binary/kallsyms.c libutil/binary/kallsyms.h \
	libutil/binary/kallsyms_cache.c libutil/binary/kallsyms_cache.h \
	libutil/binary/perf_map.c libutil/binary/perf_map.h \
	libutil/binary/symtab.c libutil/binary/symtab.h \
	libutil/os/background.c libutil/os/background.h \
	libutil/os/io.c libutil/os/io.h \
	libutil/os/job_queue.c libutil/os/job_queue.h \
	libutil/os/keypress.c libutil/os/keypress.h \
	libutil/os/library.c libutil/os/library.h \
	libutil/os/log.c libutil/os/log.h \
	libutil/os/outfile.c libutil/os/outfile.h \
	libutil/os/owner.c libutil/os/owner.h \
	libutil/perf/abi.h libutil/perf/kernel_abi.h \
	libutil/perf/attr_name.c libutil/perf/attr_name.h \
	libutil/perf/event_table.c libutil/perf/event_table.h \
	libutil/perf/kernel_mappings.c libutil/perf/kernel_mappings.h \
	libutil/perf/record_header.c libutil/perf/record_header.h \
	libutil/perf/records.c libutil/perf/records.h \
	libutil/perf/sample.c libutil/perf/sample.h \
	libutil/perf/tasks.c libutil/perf/tasks.h \
	libutil/stream/block.c libutil/stream/block.h \
	libutil/stream/facts.c libutil/stream/facts.h \
	libutil/stream/python_stack.c libutil/stream/python_stack.h \
	libutil/stream/host.c libutil/stream/host.h

UTIL_LIBS = libutil/libutil.a $(ELF_LIBS) $(ZSTD_LIBS) $(XXHASH_LIBS) $(POPT_LIBS)
