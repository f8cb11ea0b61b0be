#include "record/capture/capture.h"

#include <assert.h>
#include <linux/capability.h>

#include "libutil/perf/kernel_mappings.h"
#include "record/capture/bpf_programs.h"
#include "record/capture/cmdline_reader.h"
#include "record/capture/kernel_hits.h"
#include "record/capture/processes.h"
#include "record/capture/runtimes/python/python.h"
#include "record/os/registers.h"
#include "record/output/packers.h"

#define RUNTIMES_INTERVAL (50 * NS_PER_MS)
/* With this much unwritten, another small round would only take up room. */
#define BACKLOG_TO_SKIP_FLUSH MIB
#define BACKLOG_DROP_STACKS (16 * MIB)
#define BACKLOG_DROP_SAMPLES (24 * MIB)
#define BACKLOG_STOP (40 * MIB)

struct capture {
	const struct system *system;
	struct round_builder rounds;
	struct packers *packers; /* NULL unless the machine is large. */
	struct binaries binaries;
	struct runtimes runtimes;
	struct processes processes;
	struct cmdline_reader *cmdlines; /* NULL without --cmdlines. */
	struct python *python;		 /* One of the runtimes, or NULL. */
	struct frame_reader *frame_reader;
	struct buffer python_note;
	bool has_sampled_python;
	uint64_t runtimes_polled_at;
	struct buffer scratch;
	bool names_kernel;
	struct kernel_hits kernel_hits;
};

struct capture *capture_create(const struct capture_settings *settings, const struct system *system,
			       const struct event_table *events, struct writer *writer,
			       size_t descriptors)
{
	struct capture *capture = must_calloc(1, sizeof(*capture));
	capture->system = system;
	round_builder_init(&capture->rounds, writer, events);
	capture->packers = packers_create(&capture->rounds, system->cpus.count);
	binaries_init(&capture->binaries, settings, system->proc, &capture->rounds, descriptors);
	runtimes_init(&capture->runtimes,
		      (struct runtime_host){ .proc = system->proc,
					     .rounds = &capture->rounds,
					     .jit = settings->jit,
					     .drops_old_rounds = settings->drops_old_rounds });
	if (settings->reads_interpreters) {
		capture->python = python_create(&capture->runtimes.host);
		runtimes_add(&capture->runtimes, python_runtime(capture->python));
	}
	if (settings->notes_cgroups)
		runtimes_add(&capture->runtimes, cgroups_create(&capture->runtimes.host));
	processes_init(&capture->processes, &capture->binaries, &capture->runtimes);
	if (settings->cmdlines)
		capture->cmdlines = cmdline_reader_create(system->proc, &capture->rounds);
	return capture;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	cmdline_reader_destroy(capture->cmdlines);
	processes_deinit(&capture->processes);
	buffer_deinit(&capture->python_note);
	frame_reader_destroy(capture->frame_reader);
	runtimes_deinit(&capture->runtimes);
	binaries_deinit(&capture->binaries);
	packers_destroy(capture->packers);
	round_builder_deinit(&capture->rounds);
	buffer_deinit(&capture->scratch);
	free(capture);
}

void capture_kernel(struct capture *capture)
{
	CLEANUP(buffer_deinit) struct buffer records = { 0 };
	const struct sample_id where = { .time = monotonic_ns(), .pid = NO_TASK };
	const struct system *system = capture->system;
	const struct sample_layout *layout = round_builder_layout(&capture->rounds);
	capture->names_kernel =
		kernel_put_mappings(system->proc, system->sys, layout, &where, &records);
	struct cursor run = cursor_over(buffer_span(&records), false);
	for (struct span record; record_next(&run, &record);)
		buffer_put_span(round_builder_sideband(&capture->rounds), record);
	CLEANUP(freep) char *boot_id = system_boot_id(system);
	if (!boot_id)
		return;
	const struct cache_thread *cache = &capture->binaries.cache;
	const struct key key = kernel_mappings_key(boot_id, layout, buffer_span(&records));
	writer_store_kernel_names(capture->rounds.writer,
				  (struct kallsyms_store){ cache->folder, cache->limit, key });
}

void capture_ask_runtime(struct capture *capture, uint32_t pid)
{
	table_intern(&capture->runtimes.host.asked, key_number(pid));
}

void capture_bpf_programs(struct capture *capture)
{
	if (!system_has_capability(capture->system, CAP_SYS_ADMIN))
		return;
	CLEANUP(buffer_deinit) struct buffer records = { 0 };
	const struct sample_id where = { .time = monotonic_ns(), .pid = NO_TASK };
	bpf_programs_put(round_builder_layout(&capture->rounds), &where, &records);
	struct cursor run = cursor_over(buffer_span(&records), false);
	for (struct span record; record_next(&run, &record);)
		capture_kernel_symbol(capture, record);
}

void capture_kernel_symbol(struct capture *capture, struct span record)
{
	buffer_put_span(round_builder_sideband(&capture->rounds), record);
}

void capture_sideband(struct capture *capture, struct span record, const struct sample_id *where)
{
	if (capture->cmdlines)
		cmdline_reader_sideband(capture->cmdlines, record, where->pid);
	processes_put(&capture->processes, record, where);
}

void capture_gap(struct capture *capture, uint64_t from, uint64_t to)
{
	processes_put_gap(&capture->processes, from, to);
}

void capture_hears_all(struct capture *capture)
{
	capture->processes.hears_all_since = monotonic_ns();
}

void capture_add_unread(struct capture *capture, uint32_t pid)
{
	processes_add_unread(&capture->processes, pid);
}

void capture_add_late(struct capture *capture, uint32_t pid)
{
	late_reads_add(&capture->processes.late, pid);
}

bool capture_has_unread(const struct capture *capture)
{
	return capture->processes.unread.count;
}

void capture_read_one(struct capture *capture)
{
	processes_read_one(&capture->processes);
}

const struct tasks *capture_tasks(const struct capture *capture)
{
	return &capture->processes.tasks;
}

uint64_t capture_new_binaries(const struct capture *capture)
{
	return capture->binaries.unwanted_count;
}

enum pressure capture_pressure(const struct capture *capture)
{
	const size_t backlog = writer_backlog(capture->rounds.writer);
	if (backlog < BACKLOG_DROP_SAMPLES)
		return backlog < BACKLOG_DROP_STACKS ? PRESSURE_NONE : PRESSURE_DROP_STACKS;
	return backlog < BACKLOG_STOP ? PRESSURE_DROP_SAMPLES : PRESSURE_STOP;
}

static void note_sampled(struct capture *capture, uint32_t pid, uint32_t tid)
{
	processes_sampled(&capture->processes, pid, tid);
	if (capture->cmdlines)
		cmdline_reader_sampled(capture->cmdlines, pid);
}

static struct stack_copy trim_copy(struct capture *capture, const struct event *event,
				   const struct sample_id *where, const struct sample_tail *tail)
{
	struct stack_copy copy = { .tid = where->tid,
				   .bytes = tail->stack,
				   .field_from = tail->stack_from,
				   .field_to = tail->stack_to };
	sample_register(&tail->user_registers, event->attr.sample_regs_user, STACK_POINTER,
			&copy.address);
	copy.bytes.size = processes_trim_stack(
		&capture->processes,
		&(struct stack_read){ where->tid, where->time, copy.address, copy.bytes });
	return copy;
}

/* If `packers` is set, they may have the record. */
static void put_sample(struct capture *capture, struct event *event, struct span record,
		       const struct sample *sample, struct packers *packers)
{
	const enum pressure pressure = capture_pressure(capture);
	if (pressure >= PRESSURE_DROP_SAMPLES) {
		event->totals.dropped_samples++;
		return;
	}
	note_sampled(capture, sample->where.pid, sample->where.tid);
	if (!capture->has_sampled_python)
		capture->has_sampled_python = capture_is_interpreted(capture, sample->where.pid);
	struct stack_delta *samples = round_builder_samples(&capture->rounds);
	struct round *round = capture->rounds.round;
	if (capture->names_kernel && record_cpumode(record.data) == PERF_RECORD_MISC_KERNEL)
		kernel_hits_add(&capture->kernel_hits, round, sample->ip);
	struct sample_tail tail;
	const bool has_tail =
		event->layout.has_tail && sample_parse_tail(&event->layout, record, false, &tail);
	if (has_tail && capture->names_kernel)
		kernel_hits_add_tail(&capture->kernel_hits, round, &tail);
	if (has_tail && tail.stack_room) {
		const bool is_dropped = pressure == PRESSURE_DROP_STACKS;
		uint64_t ip;
		if (!is_dropped &&
		    sample_register(&tail.user_registers, event->attr.sample_regs_user,
				    INSTRUCTION_POINTER, &ip))
			runtimes_sampled(&capture->runtimes, &sample->where, ip);
		const struct stack_copy copy = trim_copy(capture, event, &sample->where, &tail);
		if (packers && !is_dropped) {
			packers_lend(packers,
				     &(struct lent_sample){ record, copy, !event->is_off_cpu });
			return;
		}
		event->totals.dropped_stacks += is_dropped;
		stack_delta_put_sample(samples, record, &copy, is_dropped);
	} else {
		stack_delta_put(samples, record);
	}
	capture->rounds.round->sample_count += !event->is_off_cpu;
}

void capture_sample(struct capture *capture, struct event *event, struct span record,
		    const struct sample *sample)
{
	put_sample(capture, event, record, sample, NULL);
}

bool capture_borrows(const struct capture *capture)
{
	return capture->packers;
}

void capture_lend_sample(struct capture *capture, struct event *event, struct span record,
			 const struct sample *sample)
{
	put_sample(capture, event, record, sample, capture->packers);
}

void capture_give_back(struct capture *capture)
{
	if (capture->packers)
		packers_settle(capture->packers);
}

void capture_wait_stack(struct capture *capture, struct event *event, struct note_record note)
{
	if (capture_pressure(capture) != PRESSURE_NONE) {
		event->totals.dropped_stacks++;
		return;
	}
	note_sampled(capture, note.pid, note.tid);
	note.bytes.size = processes_trim_stack(
		&capture->processes,
		&(struct stack_read){ note.tid, note.time, note.sp, note.bytes });
	if (!note.bytes.size)
		return;
	capture->scratch.size = 0;
	note_record_put(&capture->scratch, NOTE_WAIT_STACK, &note);
	const struct span record = buffer_span(&capture->scratch);
	note_record_parse(record, &note);
	stack_delta_put_around(
		round_builder_samples(&capture->rounds), record,
		&(struct stack_copy){ .tid = note.tid, .address = note.sp, .bytes = note.bytes });
}

void capture_record(struct capture *capture, struct span record)
{
	const uint32_t type = record_header(record.data).type;
	assert(type != PERF_RECORD_SAMPLE && type != NOTE_WAIT_STACK);
	stack_delta_put(round_builder_samples(&capture->rounds), record);
}

bool capture_is_interpreted(const struct capture *capture, uint32_t pid)
{
	return capture_python(capture, false) && python_has(capture->python, pid);
}

struct python *capture_python(const struct capture *capture, bool if_sampled)
{
	return capture->python && python_is_present(capture->python) &&
			       (capture->has_sampled_python || !if_sampled) ?
		       capture->python :
		       NULL;
}

void capture_python_note(struct capture *capture, struct span record)
{
	struct note_record note;
	if (record.size && note_record_parse(record, &note) &&
	    note.time >= capture_promised(capture) && capture_pressure(capture) == PRESSURE_NONE)
		capture_record(capture, record);
}

static struct span read_python(struct capture *capture, enum note_type type,
			       struct note_record note)
{
	capture->python_note.size = 0;
	if (capture_python(capture, false) &&
	    python_read(capture->python, &capture->frame_reader, &note)) {
		note.time = type == NOTE_PYTHON_WAIT ? monotonic_ns() : note.time;
		note_record_put(&capture->python_note, type, &note);
	}
	return buffer_span(&capture->python_note);
}

struct span capture_read_stopped(struct capture *capture, const struct sample_id *where)
{
	return read_python(capture, NOTE_PYTHON_STACK,
			   (struct note_record){ where->time - 1, where->time, where->pid,
						 .tid = where->tid });
}

struct span capture_read_blocked(struct capture *capture, uint32_t pid, uint32_t tid)
{
	return read_python(
		capture, NOTE_PYTHON_WAIT,
		(struct note_record){ .other_time = monotonic_ns(), .pid = pid, .tid = tid });
}

void capture_promise(struct capture *capture, uint64_t time)
{
	processes_settle_read(&capture->processes);
	/* A late read may have to be dated back to a sample that has been handed over. */
	if (capture_has_unread(capture) && capture->processes.late.processes.count)
		return;
	const uint64_t polled_until = runtimes_polled_until(&capture->runtimes);
	capture->rounds.complete_before =
		MAX(capture->rounds.complete_before, MIN(time, polled_until));
}

uint64_t capture_promised(const struct capture *capture)
{
	return capture->rounds.complete_before;
}

uint64_t capture_deadline(const struct capture *capture)
{
	if (capture_pressure(capture) == PRESSURE_STOP)
		return UINT64_MAX;
	if (capture_has_unread(capture))
		return 0;
	if (late_reads_deadline(&capture->processes.late) != UINT64_MAX)
		return late_reads_deadline(&capture->processes.late);
	return runtimes_polled_until(&capture->runtimes) == UINT64_MAX && !capture->cmdlines ?
		       UINT64_MAX :
		       capture->runtimes_polled_at + RUNTIMES_INTERVAL;
}

void capture_catch_up(struct capture *capture)
{
	capture->runtimes_polled_at = monotonic_ns();
	runtimes_poll(&capture->runtimes);
	if (capture->cmdlines)
		cmdline_reader_poll(capture->cmdlines);
}

void capture_poll(struct capture *capture, uint64_t now)
{
	if (now >= capture->runtimes_polled_at + RUNTIMES_INTERVAL)
		capture_catch_up(capture);
	for (uint32_t pid; (pid = late_reads_next(&capture->processes.late, now));)
		processes_add_unread(&capture->processes, pid);
	processes_tidy(&capture->processes, now);
}

void capture_flush(struct capture *capture)
{
	binaries_end_round(&capture->binaries);
	if (capture->cmdlines)
		cmdline_reader_end_round(capture->cmdlines);
	if (writer_backlog(capture->rounds.writer) < BACKLOG_TO_SKIP_FLUSH)
		round_builder_flush(&capture->rounds);
}

void capture_snapshot(struct capture *capture)
{
	capture->rounds.round->wants_snapshot = true;
	round_builder_flush(&capture->rounds);
}

void capture_finish(struct capture *capture)
{
	if (capture->cmdlines)
		cmdline_reader_poll(capture->cmdlines);
	processes_finish(&capture->processes);
	binaries_finish(&capture->binaries);
	round_builder_flush(&capture->rounds);
}

uint64_t capture_sample_count(const struct capture *capture)
{
	return capture->rounds.sample_count;
}
