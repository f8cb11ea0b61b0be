/* For x86-64: spins, with no way back to its caller, a few bytes behind the program's entry. */
	.globl _start
_start:
	lea neighbour(%rip), %rax
	call *%rax
	.p2align 4
	.type neighbour, @function
neighbour:
	mov $200000000, %ecx
1:	dec %ecx
	jnz 1b
	mov $60, %eax
	xor %edi, %edi
	syscall
	.size neighbour, . - neighbour
	.section .note.GNU-stack, ""
