/*
 * lines: reads a code object's line table, in each of the three formats that it has had.
 */
#ifndef RECORD_CAPTURE_RUNTIMES_PYTHON_LINES_H
#define RECORD_CAPTURE_RUNTIMES_PYTHON_LINES_H

#include "libutil/base.h"

/*
 * The line of the instruction that lies `offset` bytes into the bytecode. For one that has none,
 * such as a jump that the compiler added, it is the last line before; past the table's end, 0.
 */
uint32_t python_line_at(unsigned minor, struct span table, uint32_t first_line, uint64_t offset);

#endif
