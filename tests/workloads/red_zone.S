/* Functions that keep the way to their caller below the stack pointer. Each spins %rdi times. */
#define CFA_AT_SP_MINUS_8 .cfi_escape 0x0f, 0x05, 0x77, 0x78, 0x06, 0x23, 0x08
#define CFA_AT_SP_PLUS_16 .cfi_escape 0x0f, 0x05, 0x77, 0x10, 0x06, 0x23, 0x08
#define BEGIN(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

	.text
/* As OpenSSL's SHA-2 does: the prologue stores the stack pointer, and the frame then slides. */
BEGIN(sliding)
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $0x300, %rsp
	and $-0x400, %rsp
	add $0x200, %rsp
	mov %rax, 16(%rsp)
	CFA_AT_SP_PLUS_16
	nop
	.cfi_def_cfa %rax, 8
	lea -0x180(%rsp), %rsp
	mov %rax, -8(%rsp)
	CFA_AT_SP_MINUS_8
	xor %eax, %eax
1:	dec %rdi
	jnz 1b
	mov -8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
END(sliding)

/* There is no other copy. */
BEGIN(only_below)
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	and $-64, %rsp
	mov %rax, -8(%rsp)
	CFA_AT_SP_MINUS_8
	xor %eax, %eax
1:	dec %rdi
	jnz 1b
	mov -8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
END(only_below)

/* Taken for the caller's, this frame pointer would skip a function. */
BEGIN(hides_frame_pointer)
	mov %rbp, -8(%rsp)
	.cfi_offset %rbp, -16
	mov (%rbp), %rbp
1:	dec %rdi
	jnz 1b
	mov -8(%rsp), %rbp
	.cfi_restore %rbp
	ret
END(hides_frame_pointer)

	.section .note.GNU-stack, "", @progbits
