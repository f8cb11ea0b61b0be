#include "record/capture/late_reads.h"

/*
 * A read takes a tenth of this, so the recorder hardly shows in the profile. Samples are taken in
 * as often, so a process that has some has little time to exit unread.
 */
#define TIME_A_READ NS_PER_MS

/* What has happened to a process since the start. */
struct changes {
	struct range_map mapped;
	bool is_renamed;
	bool is_needed;
};

void late_reads_init(struct late_reads *late, struct round_builder *rounds)
{
	*late = (struct late_reads){ .rounds = rounds };
	table_init(&late->processes, sizeof(struct changes));
}

static void forget(struct late_reads *late, uint32_t pid)
{
	struct changes *changes = table_find(&late->processes, key_number(pid));
	if (changes)
		range_map_clear(&changes->mapped);
	table_remove(&late->processes, key_number(pid));
}

void late_reads_clear(struct late_reads *late)
{
	while (late->processes.count)
		forget(late, (uint32_t)table_key(&late->processes, 0)->low);
	late->idle.count = 0;
}

void late_reads_deinit(struct late_reads *late)
{
	late_reads_clear(late);
	table_deinit(&late->processes);
	VECTOR_FREE(&late->idle);
	buffer_deinit(&late->held);
}

void late_reads_add(struct late_reads *late, uint32_t pid)
{
	if (!late->idle.count)
		late->since = late->turn_at = monotonic_ns();
	table_intern(&late->processes, key_number(pid));
	VECTOR_PUSH(&late->idle, pid);
}

void late_reads_note(struct late_reads *late, struct span record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	struct cursor body = record_body(record);
	const uint32_t pid = cursor_u32(&body);
	struct changes *changes = table_find(&late->processes, key_number(pid));
	if (!changes)
		return;
	const uint32_t type = record_header(record.data).type;
	if (type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap))
		range_map_insert(&changes->mapped,
				 (struct range){ .start = mmap.start,
						 .end = range_end(mmap.start, mmap.length) });
	changes->is_renamed |= type == PERF_RECORD_COMM;
	/* It is another program now, or another process. */
	if ((type == PERF_RECORD_COMM && comm_record_parse(record, &comm) && comm.is_exec) ||
	    (type == PERF_RECORD_FORK && task_record_parse(record, &task) && task.tid == pid))
		forget(late, pid);
}

bool late_reads_need(struct late_reads *late, uint32_t pid)
{
	struct changes *changes = table_find(&late->processes, key_number(pid));
	if (changes)
		changes->is_needed = true;
	return changes && pid != late->held_pid;
}

uint32_t late_reads_next(struct late_reads *late, uint64_t now)
{
	if (!late->idle.count || now < late->turn_at + TIME_A_READ)
		return 0;
	late->turn_at += TIME_A_READ;
	return late->idle.items[--late->idle.count];
}

uint64_t late_reads_deadline(const struct late_reads *late)
{
	return late->idle.count ? late->turn_at + TIME_A_READ : UINT64_MAX;
}

void late_reads_begin(struct late_reads *late, uint32_t pid)
{
	late->held_pid = table_find(&late->processes, key_number(pid)) ? pid : 0;
}

uint64_t late_reads_past(const struct late_reads *late)
{
	return MAX(late->since, late->rounds->complete_before);
}

static struct sample_id dated_back(const struct late_reads *late, uint32_t pid, uint32_t tid)
{
	return (struct sample_id){ .time = late_reads_past(late), .pid = pid, .tid = tid };
}

void late_reads_hold_mapping(struct late_reads *late, const struct mmap_record *mmap)
{
	const struct sample_id where = dated_back(late, mmap->pid, mmap->tid);
	if (mmap->pid == late->held_pid)
		mmap_record_put(&late->held, mmap, round_builder_layout(late->rounds), &where);
}

void late_reads_hold_comm(struct late_reads *late, const struct comm_record *comm)
{
	const struct sample_id where = dated_back(late, comm->pid, comm->tid);
	if (comm->pid == late->held_pid && !comm->is_exec)
		comm_record_put(&late->held, comm, round_builder_layout(late->rounds), &where);
}

static bool held_before(const struct changes *changes, struct span record)
{
	struct mmap_record mmap;
	if (record_header(record.data).type == PERF_RECORD_COMM)
		return !changes->is_renamed;
	if (!mmap_record_parse(record, &mmap))
		return false;
	const struct range *next = range_map_next(&changes->mapped, mmap.start);
	return !next || next->start >= range_end(mmap.start, mmap.length);
}

uint32_t late_reads_settle(struct late_reads *late)
{
	const uint32_t pid = late->held_pid;
	if (!pid)
		return 0;
	const struct changes *changes = table_find(&late->processes, key_number(pid));
	const bool is_needed = changes && changes->is_needed;
	struct cursor run = cursor_over(buffer_span(&late->held), false);
	for (struct span record; is_needed && record_next(&run, &record);) {
		if (held_before(changes, record))
			buffer_put_span(round_builder_sideband(late->rounds), record);
	}
	forget(late, pid);
	late->held.size = 0;
	late->held_pid = 0;
	return is_needed ? pid : 0;
}
