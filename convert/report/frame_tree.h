/*
 * frame_tree: stacks as the source has them: a stack tree whose frames are a function and a line,
 * inlined calls too. It is for viewers that count for themselves. All events share one tree, and
 * so do the two recordings of a diff.
 */
#ifndef CONVERT_REPORT_FRAME_TREE_H
#define CONVERT_REPORT_FRAME_TREE_H

#include "convert/report/match.h"
#include "convert/report/paths.h"

/* A function, or what stands in a stack for a process or for missing frames. */
struct tree_function {
	char *name;
	const struct definition *definition; /* NULL if the name is complete. */
	struct binary *binary;		     /* NULL for a process and a mark. */
	enum label_kind kind;		     /* Never LABEL_INLINED, which depends on the call. */
};

struct source_place {
	uint32_t function;
	uint32_t symbol;       /* The function that it was inlined into; else the same. */
	uint32_t inline_depth; /* 0 unless it was inlined. */
	uint32_t file;	       /* An index into `files`, or TABLE_NONE. */
	uint32_t line;	       /* 0 if not known. */
};

struct frame_tree {
	const struct match *match; /* In a diff; else NULL. */
	bool with_inlined;
	struct stack_tree tree; /* Of indexes into `places`. */
	struct table places;	/* struct source_place */
	struct table functions; /* struct tree_function */
	struct table files;	/* Pointers to their paths. */
};

void frame_tree_init(struct frame_tree *tree, const struct match *match, bool with_inlined);
void frame_tree_deinit(struct frame_tree *tree);

/* Its name with its qualifier, for the caller to free. It is final once all stacks are added. */
NEVER_NULL char *tree_function_title(const struct tree_function *function);

/* The place of a process or a mark. */
uint32_t frame_tree_label(struct frame_tree *tree, const char *name, enum label_kind kind);

static inline const struct source_place *frame_tree_place(const struct frame_tree *tree,
							  uint32_t index)
{
	return table_value(&tree->places, index);
}

static inline const struct tree_function *frame_tree_function(const struct frame_tree *tree,
							      uint32_t index)
{
	return table_value(&tree->functions, index);
}

struct place_run;
struct added_frame;

/* Adds the stacks of one recording, and names each of its locations and frames once. */
struct frame_adder {
	struct frame_tree *tree;
	const struct profile *profile;
	struct names *names;
	enum side side;
	struct table functions;	    /* An index plus one, by the id that `names` has. */
	struct place_run *runs;	    /* By location. */
	VECTOR(uint32_t) places;    /* What the runs hold. */
	struct added_frame *frames; /* By frame of the profile. */
	VECTOR(uint32_t) pending;
};

void frame_adder_init(struct frame_adder *adder, struct frame_tree *tree,
		      const struct counted *input, enum side side);
void frame_adder_deinit(struct frame_adder *adder);

/* Adds a stack below the frame `under`, which may be STACK_ROOT, and returns its leaf. */
uint32_t frame_adder_add(struct frame_adder *adder, uint32_t under, struct profile_stack stack);

#endif
