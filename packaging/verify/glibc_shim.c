/*
 * What Debian's static libraries call in glibc and musl lacks. With it, the musl check needs no
 * libraries but those that are installed. Nothing that is shipped uses it.
 */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Each takes glibc's name for the linker only, as C reserves those. */
void *find_byte(const void *memory, int byte) __asm__("rawmemchr");
int is_pattern(const char *text, int quotes) __asm__("glob_pattern_p");
void *copy(void *to, const void *from, size_t size, size_t room) __asm__("__memcpy_chk");
int to_file(FILE *file, int flag, const char *format, ...) __asm__("__fprintf_chk");
int to_text(char *text, int flag, size_t room, const char *format, ...) __asm__("__sprintf_chk");
int to_heap(char **text, int flag, const char *format, va_list list) __asm__("__vasprintf_chk");

void *find_byte(const void *memory, int byte)
{
	const unsigned char *at = memory;
	while (*at != (unsigned char)byte)
		at++;
	return (void *)at;
}

int is_pattern(const char *text, int quotes)
{
	(void)quotes;
	return strpbrk(text, "*?[") != NULL;
}

void *copy(void *to, const void *from, size_t size, size_t room)
{
	(void)room;
	return memcpy(to, from, size);
}

__attribute__((format(printf, 3, 4))) int to_file(FILE *file, int flag, const char *format, ...)
{
	(void)flag;
	va_list list;
	va_start(list, format);
	const int length = vfprintf(file, format, list);
	va_end(list);
	return length;
}

__attribute__((format(printf, 4, 5))) int to_text(char *text, int flag, size_t room,
						  const char *format, ...)
{
	(void)flag;
	va_list list;
	va_start(list, format);
	const int length = vsnprintf(text, MIN(room, INT_MAX), format, list);
	va_end(list);
	return length;
}

__attribute__((format(printf, 3, 0))) int to_heap(char **text, int flag, const char *format,
						  va_list list)
{
	(void)flag;
	return vasprintf(text, format, list);
}
