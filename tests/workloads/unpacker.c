/*
 * With -DLIBRARY, a library. Without, `unpacker LIBRARY` copies it, loads the copy, deletes that,
 * and holds nothing open: then it waits for a line, and runs the library's hot().
 */
#include "spin.h"

#ifdef LIBRARY
char secret[32] = "in the file";

void hot(void)
{
	SPIN(100);
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void pause_for_line(void)
{
	printf("paused %d\n", getpid());
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	pause_for_line();
	const int copy = open("unpacked.so", O_WRONLY | O_CREAT, 0755);
	sendfile(copy, open(argv[1], O_RDONLY), NULL, 1 << 30);
	close(copy);
	void *library = dlopen("./unpacked.so", RTLD_NOW);
	unlink("unpacked.so");
	strcpy(dlsym(library, "secret"), "s3cr3t");
	pause_for_line();
	((void (*)(void))dlsym(library, "hot"))();
	return 0;
}
#endif
