/*
 * late_reads: lets sampling start before every process has been read from /proc. One that is
 * sampled or forks is read at once, and the rest at leisure. What a read shows also held before it,
 * wherever no record says that the process changed; so those parts are written again, dated back.
 */
#ifndef RECORD_CAPTURE_LATE_READS_H
#define RECORD_CAPTURE_LATE_READS_H

#include "libutil/range_map.h"
#include "record/output/round_builder.h"

struct late_reads {
	struct round_builder *rounds;
	struct table processes; /* By pid, until their read is settled. */
	VECTOR(uint32_t) idle;	/* Those that have not had their turn. */
	uint64_t turn_at;
	uint64_t since; /* Every change from then on has a record. */
	uint32_t held_pid;
	struct buffer held; /* The records of the last read, dated back. */
};

void late_reads_init(struct late_reads *late, struct round_builder *rounds);
void late_reads_deinit(struct late_reads *late);

void late_reads_add(struct late_reads *late, uint32_t pid);
/* As after lost records. */
void late_reads_clear(struct late_reads *late);

/* Takes in a sideband record. */
void late_reads_note(struct late_reads *late, struct span record);
/* Says that the process's past matters; true if it has yet to be read. */
bool late_reads_need(struct late_reads *late, uint32_t pid);
/* The next process whose turn has come; 0 if there is none. */
uint32_t late_reads_next(struct late_reads *late, uint64_t now);
/* UINT64_MAX if all have had their turn. */
uint64_t late_reads_deadline(const struct late_reads *late);

/* A read of a process begins; the one before must be settled. */
void late_reads_begin(struct late_reads *late, uint32_t pid);
/* The time to which it is dated back. */
uint64_t late_reads_past(const struct late_reads *late);
void late_reads_hold_mapping(struct late_reads *late, const struct mmap_record *mmap);
void late_reads_hold_comm(struct late_reads *late, const struct comm_record *comm);
/* Call it once all records up to the last read have been noted. Returns its pid if it was needed.
 */
uint32_t late_reads_settle(struct late_reads *late);

#endif
