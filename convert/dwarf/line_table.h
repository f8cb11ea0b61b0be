/*
 * line_table: one unit's line program, of DWARF 2 to 5. libdw sorts all of a unit's rows into one
 * list, where those of dropped or folded code mix with those that ran; here each sequence is apart.
 */
#ifndef CONVERT_DWARF_LINE_TABLE_H
#define CONVERT_DWARF_LINE_TABLE_H

#include "convert/dwarf/intervals.h"

/* What a line program is read from. The strings outlive the table. */
struct line_source {
	struct span program; /* From its header to the end of the section. */
	struct span strings, line_strings, shared_strings;
	bool is_swapped;
	const char *folder;   /* Where the unit was compiled, or NULL. */
	uint64_t lowest_code; /* Linkers leave what they drop at or near address 0. */
};

struct line_row {
	uint64_t address;
	uint32_t file;
	uint32_t line;
};

/* Rows by rising address; the last one only ends the sequence. */
struct line_sequence {
	size_t first;
	size_t count;
};

struct line_file {
	const char *name; /* NULL if it is not known. */
	uint64_t folder;
	char *path; /* Made on first use. */
};

/* All zeros is empty. */
struct line_table {
	VECTOR(const char *) folders;
	VECTOR(struct line_file) files;
	VECTOR(struct line_row) rows;
	VECTOR(struct line_sequence) sequences;
	struct intervals ranges; /* Each value is an index into `sequences`. */
};

/* Of a damaged program it keeps the sequences before the damage. */
void line_table_read(struct line_table *table, const struct line_source *source);
void line_table_deinit(struct line_table *table);

/* The row in force at an address of one of `ranges`. Another row always follows it. */
NEVER_NULL const struct line_row *line_table_row(const struct line_table *table,
						 const struct interval *range, uint64_t address);
/* NULL if there is no such file. It lasts as long as the table. */
const char *line_table_path(struct line_table *table, uint64_t number);

#endif
