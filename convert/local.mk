if BUILD_CONVERT
include convert/input/local.mk

noinst_LIBRARIES += convert/core/libcore.a convert/libconvert.a
convert_core_libcore_a_SOURCES = \
	convert/core/aggregate.c convert/core/aggregate.h \
	convert/core/pprof_fields.h \
	convert/core/recording.c convert/core/recording.h \
	convert/core/stage.c convert/core/stage.h
convert_libconvert_a_SOURCES = \
	convert/catalog/build.c convert/catalog/build.h \
	convert/catalog/build_names.c convert/catalog/build_names.h \
	convert/catalog/catalog.c convert/catalog/catalog.h \
	convert/catalog/debug_files.c convert/catalog/debug_files.h \
	convert/catalog/debuginfod.c convert/catalog/debuginfod.h \
	convert/catalog/definitions.c convert/catalog/definitions.h \
	convert/catalog/inlined_names.c convert/catalog/inlined_names.h \
	convert/catalog/owners.c convert/catalog/owners.h \
	convert/catalog/sources.h \
	convert/conversion.c convert/conversion.h \
	convert/dwarf/debug_info.c convert/dwarf/debug_info.h \
	convert/dwarf/die_names.c convert/dwarf/die_names.h \
	convert/dwarf/dwarf_file.c convert/dwarf/dwarf_file.h \
	convert/dwarf/folded_code.c convert/dwarf/folded_code.h \
	convert/dwarf/intervals.c convert/dwarf/intervals.h \
	convert/dwarf/line_table.c convert/dwarf/line_table.h \
	convert/dwarf/split_units.c convert/dwarf/split_units.h \
	convert/dwarf/units.c convert/dwarf/units.h \
	convert/elf/demangle.c convert/elf/demangle.h \
	convert/elf/elf_compressed.c \
	convert/elf/elf_dynamic.c convert/elf/elf_dynamic.h \
	convert/elf/disassembler.c convert/elf/disassembler.h \
	convert/elf/elf_image.c convert/elf/elf_image.h \
	convert/elf/elf_plt.c \
	convert/elf/elf_symbols.c convert/elf/elf_symbols.h \
	convert/elf/function_bounds.c convert/elf/function_bounds.h \
	convert/go/frames.c convert/go/frames.h \
	convert/go/module.c convert/go/module.h \
	convert/go/pclntab.c convert/go/pclntab.h \
	convert/every.c convert/every.h \
	convert/inputs.c convert/inputs.h \
	convert/interrupt.c convert/interrupt.h \
	convert/keep.c convert/keep.h \
	convert/live/live.c convert/live/live.h \
	convert/live/screen.c convert/live/screen.h \
	convert/live/terminal.c convert/live/terminal.h \
	convert/live/top.c convert/live/top.h \
	convert/metronome.c convert/metronome.h \
	convert/model/binary.c convert/model/binary.h \
	convert/model/finder.c convert/model/finder.h \
	convert/model/given.c convert/model/given.h \
	convert/model/interpreted.c convert/model/interpreted.h \
	convert/model/jit.c convert/model/jit.h \
	convert/model/code_windows.c convert/model/code_windows.h \
	convert/model/jit_details.c convert/model/jit_details.h \
	convert/model/kernel_names.c convert/model/kernel_names.h \
	convert/model/model.c convert/model/model.h \
	convert/model/names.c convert/model/names.h \
	convert/model/names_missing.c \
	convert/model/resolved.h \
	convert/model/service.c convert/model/service.h \
	convert/model/supplied.c convert/model/supplied.h \
	convert/model/sweep.c convert/model/sweep.h \
	convert/name_pattern.c convert/name_pattern.h \
	convert/options.c convert/options.h \
	convert/order/order.c convert/order/order.h \
	convert/order/spill.c convert/order/spill.h \
	convert/output/dump.c \
	convert/output/firefox/firefox.c \
	convert/output/firefox/tables.c \
	convert/output/firefox/threads.c \
	convert/output/firefox/writer.h \
	convert/output/flamegraph.c \
	convert/output/folded.c \
	convert/output/gzip.c convert/output/gzip.h \
	convert/output/html/html.c \
	convert/output/html/page_data.c convert/output/html/page_data.h \
	convert/output/html/page_stacks.c convert/output/html/page_stacks.h \
	convert/output/labels.c convert/output/labels.h \
	convert/output/outbuf.c convert/output/outbuf.h \
	convert/output/output.h \
	convert/output/perf/perf_chain.c convert/output/perf/perf_chain.h \
	convert/output/perf/perf_data.c \
	convert/output/perf/perf_header.c convert/output/perf/perf_header.h \
	convert/output/pprof.c convert/output/pprof.h \
	convert/output/sections/annotate.c \
	convert/output/sections/callers.c \
	convert/output/sections/longest_waits.c \
	convert/output/summary/json.c \
	convert/output/summary/json_writer.c convert/output/summary/json_writer.h \
	convert/output/summary/summary.c \
	convert/output/summary/summary_diff.c convert/output/summary/summary_diff.h \
	convert/output/summary/text_table.c convert/output/summary/text_table.h \
	convert/outputs.c convert/outputs.h \
	convert/pipeline.c convert/pipeline.h \
	convert/pipeline_stage.c \
	convert/profile/cmdlines.c convert/profile/cmdlines.h \
	convert/profile/address_counts.c convert/profile/address_counts.h \
	convert/profile/adoption.c convert/profile/adoption.h \
	convert/profile/counting.h \
	convert/profile/filter.c convert/profile/filter.h \
	convert/profile/flat.c convert/profile/flat.h \
	convert/profile/focus.c convert/profile/focus.h \
	convert/profile/profile.c convert/profile/profile.h \
	convert/profile/restate.c convert/profile/restate.h \
	convert/profile/sample_sink.h \
	convert/profile/stack_counter.c convert/profile/stack_counter.h \
	convert/profile/stack_tree.c convert/profile/stack_tree.h \
	convert/profile/timeline.c convert/profile/timeline.h \
	convert/profile/waits.c convert/profile/waits.h \
	convert/profile/window.c convert/profile/window.h \
	convert/python/evaluator.c convert/python/evaluator.h \
	convert/push/credentials.c convert/push/credentials.h \
	convert/push/http.c convert/push/http.h \
	convert/push/pyroscope.c convert/push/pyroscope.h \
	convert/push/uploads.c convert/push/uploads.h \
	convert/python/join.c convert/python/join.h \
	convert/python/python.c convert/python/python.h \
	convert/report/diff.c convert/report/diff.h \
	convert/report/naming.c convert/report/naming.h \
	convert/report/annotation.c convert/report/annotation.h \
	convert/report/match.c convert/report/match.h \
	convert/report/frame_tree.c convert/report/frame_tree.h \
	convert/report/notes.c convert/report/notes.h \
	convert/report/notes_names.c \
	convert/report/notes_python.c \
	convert/report/notes_stacks.c \
	convert/report/notes_time.c \
	convert/report/paths.c convert/report/paths.h convert/report/paths_visit.c \
	convert/report/ranking.c \
	convert/report/report.c convert/report/report.h \
	convert/report/shown.c convert/report/shown.h \
	convert/report/source_file.c convert/report/source_file.h \
	convert/replay.c convert/replay.h \
	convert/sum.c convert/sum.h \
	convert/unwind/chain_judge.c convert/unwind/chain_judge.h \
	convert/unwind/code_place.c convert/unwind/code_place.h \
	convert/unwind/expression.c convert/unwind/expression.h \
	convert/unwind/frame_state.h \
	convert/unwind/generated.c convert/unwind/generated.h \
	convert/unwind/go_chain.c convert/unwind/go_chain.h \
	convert/unwind/go_step.c convert/unwind/go_step.h \
	convert/unwind/frame_edge.c convert/unwind/frame_edge.h \
	convert/unwind/heuristic.c convert/unwind/heuristic.h \
	convert/unwind/precise_leaf.c convert/unwind/precise_leaf.h \
	convert/unwind/red_zone.c convert/unwind/red_zone.h \
	convert/unwind/rule_cache.c convert/unwind/rule_cache.h \
	convert/unwind/rules.c convert/unwind/rules.h \
	convert/unwind/sites.c convert/unwind/sites.h \
	convert/unwind/unwinder.c convert/unwind/unwinder.h \
	convert/unwind/cpu/aarch64.c \
	convert/unwind/cpu/arch.c convert/unwind/cpu/arch.h \
	convert/unwind/cpu/i386.c \
	convert/unwind/cpu/x86.c \
	convert/unwind/cpu/x86_64.c \
	convert/unwind/cpu/x86_decode.c convert/unwind/cpu/x86_decode.h \
	convert/unwind/cpu/x86_trace.c
CONVERT_LIBS = convert/libconvert.a convert/input/libinput.a convert/core/libcore.a $(UTIL_LIBS) $(DW_LIBS) \
	$(ZLIB_LIBS) $(LZMA_LIBS) $(IBERTY_LIBS)

bin_PROGRAMS += kprof-convert
kprof_convert_SOURCES = convert/main.c
kprof_convert_LDADD = $(CONVERT_LIBS)

endif
include convert/output/web.mk
dist_man_MANS += doc/kprof-convert.1 doc/kprof-session.5
