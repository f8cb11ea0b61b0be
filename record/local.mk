include record/perf/events/local.mk

noinst_LIBRARIES += record/librecord.a
record_librecord_a_SOURCES = \
	record/options.c record/options.h \
	record/progress.c record/progress.h \
	record/run.c record/run.h \
	record/samplers.c record/samplers.h \
	record/capture/binaries.c record/capture/binaries.h \
	record/capture/bpf_programs.c record/capture/bpf_programs.h \
	record/capture/cache_thread.c record/capture/cache_thread.h \
	record/capture/capture.c record/capture/capture.h \
	record/capture/cmdline_reader.c record/capture/cmdline_reader.h \
	record/capture/kernel_hits.c record/capture/kernel_hits.h \
	record/capture/late_reads.c record/capture/late_reads.h \
	record/capture/locate.c record/capture/locate.h \
	record/capture/memory_image.c record/capture/memory_image.h \
	record/capture/moved_code.c record/capture/moved_code.h \
	record/capture/processes.c record/capture/processes.h \
	record/capture/settings.h \
	record/capture/stack_top.c record/capture/stack_top.h \
	record/capture/vdso.c record/capture/vdso.h \
	record/capture/runtimes/jitdump.c \
	record/capture/runtimes/jvm.c \
	record/capture/runtimes/sampled_code.c \
	record/capture/runtimes/jvm_attach.c record/capture/runtimes/jvm_attach.h \
	record/capture/runtimes/cgroups.c \
	record/capture/runtimes/perf_map.c \
	record/capture/runtimes/python/build.c record/capture/runtimes/python/build.h \
	record/capture/runtimes/python/code.c record/capture/runtimes/python/code.h \
	record/capture/runtimes/python/frames.c record/capture/runtimes/python/frames.h \
	record/capture/runtimes/python/layout.c record/capture/runtimes/python/layout.h \
	record/capture/runtimes/python/lines.c record/capture/runtimes/python/lines.h \
	record/capture/runtimes/python/objects.c record/capture/runtimes/python/objects.h \
	record/capture/runtimes/python/python.c record/capture/runtimes/python/python.h \
	record/capture/runtimes/python/qualname.c record/capture/runtimes/python/qualname.h \
	record/capture/runtimes/python/remote.c record/capture/runtimes/python/remote.h \
	record/capture/runtimes/python/threads.c record/capture/runtimes/python/threads.h \
	record/capture/runtimes/runtime.h \
	record/capture/runtimes/runtimes.c record/capture/runtimes/runtimes.h \
	record/capture/runtimes/switches.c record/capture/runtimes/switches.h \
	record/capture/runtimes/v8_logs.c \
	record/history/jit_notes.c record/history/jit_notes.h \
	record/history/keep_last.c record/history/keep_last.h \
	record/history/live_processes.c record/history/live_processes.h \
	record/history/thread_states.c record/history/thread_states.h \
	record/os/cpu_watch.c record/os/cpu_watch.h \
	record/os/memory.c record/os/memory.h \
	record/os/proc.c record/os/proc.h \
	record/os/registers.h \
	record/os/rlimits.c record/os/rlimits.h \
	record/os/signals.c record/os/signals.h \
	record/os/system.c record/os/system.h \
	record/os/terminal.c record/os/terminal.h \
	record/output/destination.c record/output/destination.h \
	record/output/direct.c record/output/direct.h \
	record/output/kernel_names.c record/output/kernel_names.h \
	record/output/output.c record/output/output.h \
	record/output/round.c record/output/round.h \
	record/output/packers.c record/output/packers.h \
	record/output/round_builder.c record/output/round_builder.h \
	record/output/stack_delta.c record/output/stack_delta.h \
	record/output/stream.c record/output/stream.h \
	record/output/watchdog.c record/output/watchdog.h \
	record/output/writer.c record/output/writer.h \
	record/perf/attach.c record/perf/attach.h \
	record/perf/kernel/attrs.c record/perf/kernel/attrs.h \
	record/perf/counters.c record/perf/counters.h \
	record/perf/double_counters.c record/perf/double_counters.h \
	record/perf/event_setup.c record/perf/event_setup.h \
	record/perf/kernel/last_switches.c record/perf/kernel/last_switches.h \
	record/perf/off_cpu.c record/perf/off_cpu.h \
	record/perf/kernel/open_errors.c record/perf/kernel/open_errors.h \
	record/perf/kernel/perf_kernel.c record/perf/kernel/perf_kernel.h \
	record/perf/perf_sampler.c record/perf/perf_sampler.h \
	record/perf/pinned_reader.c record/perf/pinned_reader.h \
	record/perf/pinned_readers.c record/perf/pinned_readers.h \
	record/perf/kernel/ring.h \
	record/perf/ring_loop.c record/perf/ring_loop.h \
	record/perf/rings.c record/perf/rings.h \
	record/perf/sampled_thread.c record/perf/sampled_thread.h \
	record/perf/samples.c record/perf/samples.h \
	record/perf/short_tasks.c record/perf/short_tasks.h \
	record/perf/sideband.c record/perf/sideband.h \
	record/sampler/sampler.h \
	record/sampler/sampling.h \
	record/target/cgroup.c record/target/cgroup.h \
	record/target/command.c record/target/command.h \
	record/target/running.c record/target/running.h \
	record/target/target.c record/target/target.h
include record/timer/local.mk

RECORD_LIBS = record/librecord.a $(EVENTS_LIBS) $(UTIL_LIBS)

bin_PROGRAMS += kprof-record
kprof_record_SOURCES = record/main.c
kprof_record_LDADD = $(RECORD_LIBS)

dist_man_MANS += doc/kprof-record.1

script_tests += \
	tests/live/test_record_binaries.py \
	tests/live/test_record_command.py \
	tests/live/test_record_faults.py \
	tests/live/test_record_refusals.py \
	tests/live/test_record_targets.py \
	tests/live/test_record_waits.py
EXTRA_DIST += tests/recorded.py tests/unit/fake_tree.h tests/unit/simulated_rings.h

unit_tests += tests/unit/test_record_data tests/unit/test_record_kernel \
	tests/unit/test_record_sampled_thread
tests_unit_test_record_data_LDADD = $(RECORD_LIBS) $(CMOCKA_LIBS)
tests_unit_test_record_kernel_LDADD = $(RECORD_LIBS) $(CMOCKA_LIBS)
tests_unit_test_record_sampled_thread_LDADD = $(RECORD_LIBS) $(CMOCKA_LIBS)
