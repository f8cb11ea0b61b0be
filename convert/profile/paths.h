/*
 * paths: one event's stacks by name, from the comm to the leaf, merged and in text order.
 * Folded lines and flame graphs are both made from these.
 */
#ifndef CONVERT_PROFILE_PATHS_H
#define CONVERT_PROFILE_PATHS_H

#include "convert/model/names.h"
#include "convert/profile/profile.h"

#define TRUNCATED_NAME "[truncated]"
#define NO_STACK_NAME "[no stack]"

enum label_kind { LABEL_PLAIN, LABEL_COMM, LABEL_KERNEL, LABEL_INLINED, LABEL_JIT, LABEL_MARK };

struct label {
	char *text; /* Printable. */
	size_t length;
	enum label_kind kind;
	const char *nameless_in; /* In PATHS_GRAPH, the file of an [unknown]; else NULL. */
};

struct path {
	size_t first; /* In `steps`. */
	size_t length;
	struct weight weight;
	struct weight base; /* In the recording that --diff compares with. */
};

enum path_style {
	PATHS_FOLDED, /* Every label is plain, and has no ';'. */
	PATHS_GRAPH,  /* Labels have kinds, and code with no name is kept apart by its file. */
	PATHS_DIFF,   /* What a rebuild may change is left out: comms, clones, what was inlined. */
};

struct paths {
	enum path_style style;
	bool with_inlined;
	struct table labels;	/* struct label */
	struct table list;	/* struct path */
	VECTOR(uint32_t) steps; /* Indexes of labels. */
	VECTOR(struct path) sorted;
};

void paths_init(struct paths *paths, enum path_style style, bool with_inlined);
void paths_deinit(struct paths *paths);

void paths_add(struct paths *paths, const struct profile *profile, struct names *names,
	       const struct event *event, bool is_base);
/* Fills `sorted`, once all is added. */
void paths_sort(struct paths *paths);

/* How many steps two paths start with alike. */
size_t paths_shared_steps(const struct paths *paths, const struct path *a, const struct path *b);

static inline const struct label *paths_label(const struct paths *paths, const struct path *path,
					      size_t depth)
{
	return table_value(&paths->labels, paths->steps.items[path->first + depth]);
}

#endif
