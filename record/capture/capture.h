/*
 * capture: all that a sampler hands its records to. It saves what explains them while that is
 * there, and trims each stack copy, so that no sampler can record a program's environment. Sideband
 * and samples must come in time order, and from one thread.
 */
#ifndef RECORD_CAPTURE_CAPTURE_H
#define RECORD_CAPTURE_CAPTURE_H

#include "libutil/perf/event_table.h"
#include "libutil/perf/tasks.h"
#include "record/capture/settings.h"
#include "record/os/system.h"

/* What to give up, as the writer falls further behind. */
enum pressure { PRESSURE_NONE, PRESSURE_DROP_STACKS, PRESSURE_DROP_SAMPLES, PRESSURE_STOP };

struct capture;
struct python;
struct writer;

/* `events` must be filled before the first record. So many `descriptors` may be held open. */
NEVER_NULL struct capture *capture_create(const struct capture_settings *settings,
					  const struct system *system,
					  const struct event_table *events, struct writer *writer,
					  size_t descriptors);
/* Accepts NULL. */
void capture_destroy(struct capture *capture);

/* Describes the kernel and its modules, for a sampler that samples them. */
void capture_kernel(struct capture *capture);
/* Those that are loaded already. Call it once the kernel tells of the ones that come and go. */
void capture_bpf_programs(struct capture *capture);
/* A PERF_RECORD_KSYMBOL. */
void capture_kernel_symbol(struct capture *capture, struct span record);

/* Takes a PERF_RECORD_MMAP2, COMM, FORK or EXIT. */
void capture_sideband(struct capture *capture, struct span record, const struct sample_id *where);
/* Such records were lost between these times: all processes become unread. */
void capture_gap(struct capture *capture, uint64_t from, uint64_t to);
/* From now on none is missing, so an exec makes its process known in full. */
void capture_hears_all(struct capture *capture);

/* An unread process is one that /proc has yet to describe. */
void capture_add_unread(struct capture *capture, uint32_t pid);
/* The same for one that can wait until it is sampled. Its changes must be heard from now on. */
void capture_add_late(struct capture *capture, uint32_t pid);
bool capture_has_unread(const struct capture *capture);
/* After each, hand over the sideband up to then. */
void capture_read_one(struct capture *capture);
const struct tasks *capture_tasks(const struct capture *capture);
/* Goes up with each binary that is kept only if its process is sampled soon. */
uint64_t capture_new_binaries(const struct capture *capture);

/* What these two drop under pressure, they count in the event's totals. */
void capture_sample(struct capture *capture, struct event *event, struct span record,
		    const struct sample *sample);
void capture_wait_stack(struct capture *capture, struct event *event, struct note_record note);
/*
 * As capture_sample(), but if capture_borrows(), other threads may go on reading the record until
 * capture_give_back(). That must come before the next promise or flush.
 */
void capture_lend_sample(struct capture *capture, struct event *event, struct span record,
			 const struct sample *sample);
bool capture_borrows(const struct capture *capture);
void capture_give_back(struct capture *capture);
/* Takes any other record. It is never dropped, so the caller minds the pressure. */
void capture_record(struct capture *capture, struct span record);
enum pressure capture_pressure(const struct capture *capture);

/*
 * An interpreter's frames lie on the heap, and are read while their thread is not running.
 * These two return a note, valid until the next, or nothing for other programs. The first goes with
 * the sample at `where`.
 */
struct span capture_read_stopped(struct capture *capture, const struct sample_id *where);
struct span capture_read_blocked(struct capture *capture, uint32_t pid, uint32_t tid);
bool capture_is_interpreted(const struct capture *capture, uint32_t pid);
/* For reading them elsewhere: NULL unless there is an interpreter, and one was sampled if asked. */
struct python *capture_python(const struct capture *capture, bool if_sampled);
/* Takes such a note, or nothing. One that comes too late, or under pressure, is dropped. */
void capture_python_note(struct capture *capture, struct span record);

/* The sampler has handed over all that is older than `time`. */
void capture_promise(struct capture *capture, uint64_t time);
/* No record may be older than this. */
uint64_t capture_promised(const struct capture *capture);

/* The rest is for the run. */

/* Lets --jit act on this process, and on those that it starts from now on. */
void capture_ask_runtime(struct capture *capture, uint32_t pid);
/* When capture_poll() is next due. */
uint64_t capture_deadline(const struct capture *capture);
void capture_poll(struct capture *capture, uint64_t now);
/* Polls the runtimes, due or not. */
void capture_catch_up(struct capture *capture);
/* Ends a round, unless the writer is far behind. */
void capture_flush(struct capture *capture);
/* Has --keep-last write what it holds as of now. */
void capture_snapshot(struct capture *capture);
/* Sampling has stopped: sends all that is left. */
void capture_finish(struct capture *capture);
uint64_t capture_sample_count(const struct capture *capture);

#endif
