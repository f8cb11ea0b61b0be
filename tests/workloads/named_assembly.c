/* x86-64 functions with no size or with many names. The argument says which one to run. */
#include <string.h>

#include "spin.h"

#define LOOP "mov $200000,%ecx\n1: dec %ecx\njnz 1b\nret\n"

__asm__(".text\n"
	".globl sizeless\n.type sizeless,@function\nsizeless:\n" LOOP
	".type follower,@function\nfollower:\n.cfi_startproc\n" LOOP ".cfi_endproc\n"
	".size follower,.-follower\n"
	".globl labelled\n.type labelled,@function\nlabelled: nop\ninner_label:\n" LOOP
	".size labelled,.-labelled\n"
	".Lnameless:\n" LOOP ".globl call_nameless\ncall_nameless: jmp .Lnameless\n");

void sizeless(void), follower(void), labelled(void), call_nameless(void);

KEEP void __libc_known(void)
{
	for (int turn = 0; turn < 200000; turn++)
		__asm__ volatile("" : "+r"(turn));
}

void __GI_known(void) __attribute__((alias("__libc_known")));
void known64(void) __attribute__((weak, alias("__libc_known")));
void known(void) __attribute__((weak, alias("__libc_known")));
static void a(void) __attribute__((used, alias("__libc_known")));

int main(int argc, char **argv)
{
	void (*function)(void) = strcmp(argv[1], "sizeless") == 0 ? sizeless :
				 strcmp(argv[1], "follower") == 0 ? follower :
				 strcmp(argv[1], "labelled") == 0 ? labelled :
				 strcmp(argv[1], "nameless") == 0 ? call_nameless :
								    __libc_known;
	for (const uint64_t end = thread_cpu_ns() + 40000000; thread_cpu_ns() < end;)
		function();
	return 0;
}
