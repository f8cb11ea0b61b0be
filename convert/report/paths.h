/*
 * paths: one event's stacks by name, as a stack tree of labels from the comm to the leaf.
 * Folded lines and flame graphs are both made from these.
 */
#ifndef CONVERT_REPORT_PATHS_H
#define CONVERT_REPORT_PATHS_H

#include "convert/model/names.h"
#include "convert/profile/profile.h"

enum label_kind { LABEL_PLAIN, LABEL_COMM, LABEL_KERNEL, LABEL_INLINED, LABEL_JIT, LABEL_MARK };

struct label {
	char *text; /* Printable. */
	size_t length;
	enum label_kind kind;
	const char *nameless_in; /* In PATHS_GRAPH, the file of an [unknown]; else NULL. */
};

/* The samples that end in one frame. */
struct path_weight {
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
	struct stack_tree tree; /* Of indexes of labels. */
	struct table weights;	/* struct path_weight, by frame. */
};

void paths_init(struct paths *paths, enum path_style style, bool with_inlined);
void paths_deinit(struct paths *paths);

void paths_add(struct paths *paths, const struct profile *profile, struct names *names,
	       const struct event *event, bool is_base);
/* Once all is added: turns each stack round, so that it runs from its leaf to its comm. */
void paths_invert(struct paths *paths);

/* `depth` frames lie above this one. `self` is NULL if no sample ends in it. */
typedef void paths_visitor(void *context, uint32_t depth, const struct label *label,
			   const struct path_weight *self);

/* Enters each frame, and then its callees in the order of their text. */
void paths_visit(const struct paths *paths, paths_visitor *enter, void *context);

#endif
