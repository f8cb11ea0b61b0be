record_librecord_a_SOURCES += \
	record/timer/activity.c record/timer/activity.h \
	record/timer/discovery.c record/timer/discovery.h \
	record/timer/followed.c record/timer/followed.h \
	record/timer/mappings.c record/timer/mappings.h \
	record/timer/pace.c record/timer/pace.h \
	record/timer/records.c record/timer/records.h \
	record/timer/ticks.c record/timer/ticks.h \
	record/timer/timer_sampler.c record/timer/timer_sampler.h \
	record/timer/waits.c record/timer/waits.h \
	record/timer/weights.c record/timer/weights.h \
	record/timer/ptrace/access.c \
	record/timer/ptrace/cpu.h \
	record/timer/ptrace/cpu_aarch64.c \
	record/timer/ptrace/cpu_other.c \
	record/timer/ptrace/cpu_x86_64.c \
	record/timer/ptrace/descriptor.c record/timer/ptrace/descriptor.h \
	record/timer/ptrace/detour.c record/timer/ptrace/detour.h \
	record/timer/ptrace/native_calls.h \
	record/timer/ptrace/reaper.c record/timer/ptrace/reaper.h \
	record/timer/ptrace/repairs.c record/timer/ptrace/repairs.h \
	record/timer/ptrace/tracer.c record/timer/ptrace/tracer.h \
	record/timer/ptrace/transfer.c record/timer/ptrace/transfer.h

script_tests += tests/live/test_timer_unnoticed.py
if BUILD_CONVERT
script_tests += tests/live/test_timer_samples.py tests/live/test_timer_shared.py
endif
EXTRA_DIST += tests/on_timer.py
