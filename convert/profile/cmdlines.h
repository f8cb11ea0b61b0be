/*
 * cmdlines: for --by cmdline, the command line that each process has. The recorder reads one only
 * some time after the exec, so a sample gets a number, whose text may come later.
 */
#ifndef CONVERT_PROFILE_CMDLINES_H
#define CONVERT_PROFILE_CMDLINES_H

#include "convert/core/stage.h"
#include "libutil/perf/tasks.h"

struct cmdline {
	char *text;	    /* NULL until it is read. */
	uint32_t inherited; /* The number plus one of its parent's, which a fork has until then. */
	uint64_t since;	    /* The exec or fork. */
};

struct cmdlines {
	VECTOR(struct cmdline) list;
	struct table by_pid; /* A number plus one. */
	bool has_any;
};

void cmdlines_init(struct cmdlines *cmdlines);
void cmdlines_deinit(struct cmdlines *cmdlines);

/* Takes in any record but a sample. */
void cmdlines_apply(struct cmdlines *cmdlines, const struct record *record);
uint32_t cmdlines_number(struct cmdlines *cmdlines, uint32_t pid);
/* For a sum, which has no processes: the number of this text, which may be NULL. */
uint32_t cmdlines_intern(struct cmdlines *cmdlines, const char *text);
/* Starts `cmdlines` with those of `old` whose processes are still among the tasks. */
void cmdlines_carry(struct cmdlines *cmdlines, const struct cmdlines *old,
		    const struct tasks *tasks);
/* The arguments with spaces between them; NULL if they were never read. */
const char *cmdlines_text(const struct cmdlines *cmdlines, uint32_t number);

#endif
