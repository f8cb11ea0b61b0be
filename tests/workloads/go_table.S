/* The least that passes for a program of Go 1.20: one function, with one call inlined. */
	.section .go.buildinfo, "aw"
	.byte 0

	.text
code:	.fill 32, 1, 0

	.section .gopclntab, "a"
table:	.long 0xfffffff1
	.byte 0, 0, 1, __SIZEOF_POINTER__
	.dc.a 1, 1, 0
	.dc.a names - table, units - table, files - table, values - table, functions - table
names:	.asciz "main.host"
guest:	.asciz "main.guest"
units:	.long 0
files:	.asciz "/a.go"
values:	.byte 0
sizes:	.byte 2, 4, 16, 24, 15, 1, 0
file:	.byte 2, 29, 0
lines:	.byte 22, 8, 20, 21, 0
inlined: .byte 0, 8, 2, 8, 1, 13, 0
	.balign 4
functions:
	.long 0, host - functions, 32
host:	.long 0, 0, 0, 0, sizes - values, file - values, lines - values, 3, 0, 10
	.byte 0, 0, 0, 4
	.long 0, 0, inlined - values, -1, -1, -1, 0
trees:	.long 0, guest - names, 4, 20

	.section .noptrdata, "aw"
	.dc.a table, names
	.fill 18 * __SIZEOF_POINTER__, 1, 0
	.dc.a code, code + 32, code
	.fill 17 * __SIZEOF_POINTER__, 1, 0
	.dc.a trees
	.fill 8 * __SIZEOF_POINTER__, 1, 0

	.section .note.GNU-stack, ""
