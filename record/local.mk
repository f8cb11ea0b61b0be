include record/events/local.mk

noinst_LIBRARIES += record/librecord.a
record_librecord_a_SOURCES = \
	record/attach.c record/attach.h \
	record/attrs.c record/attrs.h \
	record/baseline.c record/baseline.h \
	record/batch.c record/batch.h \
	record/cgroup.c record/cgroup.h \
	record/command.c record/command.h \
	record/counters.c record/counters.h \
	record/drain.c record/drain.h \
	record/duplicates.c record/duplicates.h \
	record/files.c record/files.h \
	record/jit.c record/jit.h \
	record/keeper.c record/keeper.h \
	record/kernel.c record/kernel.h \
	record/locate.c record/locate.h \
	record/machine.c record/machine.h \
	record/open_waits.c record/open_waits.h \
	record/options.c record/options.h \
	record/outbox.c record/outbox.h \
	record/output.c record/output.h \
	record/packer.c record/packer.h \
	record/plan.c record/plan.h \
	record/proc.c record/proc.h \
	record/refusal.c record/refusal.h \
	record/registers.h \
	record/ring.h \
	record/rings.c record/rings.h \
	record/rlimits.c record/rlimits.h \
	record/samples.c record/samples.h \
	record/session.c record/session.h \
	record/setup.c \
	record/sideband.c record/sideband.h \
	record/signals.c record/signals.h \
	record/stack_top.c record/stack_top.h \
	record/stream.c record/stream.h \
	record/tracker.c record/tracker.h \
	record/vdso.c record/vdso.h \
	record/waits.c record/waits.h \
	record/window.c record/window.h \
	record/writer.c record/writer.h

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
EXTRA_DIST += tests/recorded.py tests/unit/fake_tree.h

unit_tests += tests/unit/test_record_data tests/unit/test_record_kernel
tests_unit_test_record_data_LDADD = $(RECORD_LIBS) $(CMOCKA_LIBS)
tests_unit_test_record_kernel_LDADD = $(RECORD_LIBS) $(CMOCKA_LIBS)
