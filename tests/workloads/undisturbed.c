/*
 * undisturbed KIND COUNT: makes so many calls of a kind that a stop would interrupt or cut short.
 * It prints how many went wrong, and checks each byte that it receives.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define SIZE (24 * 1024 + 5)

static long count, wrong;
static int ends[2];
static char sent[SIZE], received[SIZE];

static void expect(int holds)
{
	__atomic_fetch_add(&wrong, !holds, __ATOMIC_RELAXED);
}

static void cut_up(char *bytes, struct iovec pieces[4])
{
	pieces[0] = (struct iovec){ bytes, 5000 };
	pieces[1] = (struct iovec){ bytes + 5000, 0 };
	pieces[2] = (struct iovec){ bytes + 5000, 9001 };
	pieces[3] = (struct iovec){ bytes + 14001, SIZE - 14001 };
}

/* Two threads wake each other, so that each is often on its way into the call. */
static void take_turns(void (*wait)(int side), void (*wake)(int side), int side)
{
	for (long i = 0; i < count / 2; i++) {
		if (side)
			wake(0);
		wait(side);
		if (!side)
			wake(1);
	}
}

static int handles[2];
static pthread_t threads[2];

static void wake_by_byte(int side)
{
	expect(write(ends[!side], "", 1) == 1);
}

static void wait_in_epoll(int side)
{
	struct epoll_event event;
	expect(epoll_wait(handles[side], &event, 1, 60000) == 1);
	expect(read(ends[side], &(char){ 0 }, 1) == 1);
}

static void epoll_side(int side)
{
	handles[side] = epoll_create1(0);
	epoll_ctl(handles[side], EPOLL_CTL_ADD, ends[side],
		  &(struct epoll_event){ EPOLLIN, { 0 } });
	take_turns(wait_in_epoll, wake_by_byte, side);
}

static void wait_in_socket(int side)
{
	while (recv(ends[side], &(char){ 0 }, 1, 0) != 1)
		expect(0);
}

static void timed_socket_side(int side)
{
	const struct timeval timeout = { 60, 0 };
	setsockopt(ends[side], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	take_turns(wait_in_socket, wake_by_byte, side);
}

static void wake_by_signal(int side)
{
	pthread_kill(threads[side], SIGUSR1);
}

static void wait_for_signal(int side)
{
	(void)side;
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	while (sigtimedwait(&set, NULL, &(struct timespec){ 60, 0 }) != SIGUSR1)
		expect(0);
}

static void signal_side(int side)
{
	take_turns(wait_for_signal, wake_by_signal, side);
}

static void wake_by_semaphore(int side)
{
	expect(semop(handles[0], &(struct sembuf){ (unsigned short)side, 1, 0 }, 1) == 0);
}

static void wait_for_semaphore(int side)
{
	while (semop(handles[0], &(struct sembuf){ (unsigned short)side, -1, 0 }, 1) < 0)
		expect(0);
}

static void semaphore_side(int side)
{
	take_turns(wait_for_semaphore, wake_by_semaphore, side);
}

/* The calls take turns, from a plain one to one with a message header. */
static void put(long i)
{
	struct iovec pieces[4];
	cut_up(sent, pieces);
	const struct msghdr message = { .msg_iov = pieces, .msg_iovlen = 4 };
	ssize_t done = i % 4 == 0 ? write(ends[1], sent, SIZE) :
		       i % 4 == 1 ? writev(ends[1], pieces, 4) :
		       i % 4 == 2 ? send(ends[1], sent, SIZE, 0) :
				    sendmsg(ends[1], &message, 0);
	expect(done == SIZE);
	for (ssize_t more = done; done < SIZE && more > 0; done += more)
		more = write(ends[1], sent + done, SIZE - done);
}

static void take_rest(ssize_t done)
{
	for (ssize_t more = 1; done < SIZE && more > 0; done += more)
		more = read(ends[0], received + done, SIZE - done);
	expect(memcmp(sent, received, SIZE) == 0);
	memset(received, 0, SIZE);
}

static void pipe_side(int side)
{
	for (long i = 0; i < count; i++) {
		if (side)
			put(i % 2);
		else
			take_rest(0);
	}
}

static void socket_side(int side)
{
	struct iovec pieces[4];
	cut_up(received, pieces);
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = 4 };
	for (long i = 0; i < count; i++) {
		if (side) {
			put(i);
			continue;
		}
		const ssize_t done = i % 2 ? recv(ends[0], received, SIZE, MSG_WAITALL) :
					     recvmsg(ends[0], &message, MSG_WAITALL);
		expect(done == SIZE);
		take_rest(done);
	}
}

static void zero_side(int side)
{
	const int fd = open("/dev/zero", O_RDONLY);
	struct iovec pieces[4];
	cut_up(received, pieces);
	for (long i = 0; side && i < count; i++) {
		received[SIZE - 1] = 1;
		expect((i % 2 ? read(fd, received, SIZE) : readv(fd, pieces, 4)) == SIZE);
		expect(received[SIZE - 1] == 0);
	}
}

static void random_side(int side)
{
	const int fd = open("/dev/urandom", O_RDONLY);
	const ssize_t size = 4500;
	for (long i = 0; side && i < count; i++)
		expect((i % 2 ? getrandom(received, size, 0) : read(fd, received, size)) == size);
}

/* More than the kernel moves in one step. */
static void file_side(int side)
{
	const ssize_t size = 3 * SIZE;
	const int from = memfd_create("from", 0), to = memfd_create("to", 0);
	expect(ftruncate(from, size) == 0);
	for (long i = 0; side && i < count; i++) {
		off_t in = 0;
		off64_t in_64 = 0;
		lseek(to, 0, SEEK_SET);
		expect((i % 2 ? sendfile(to, from, &in, size) :
				copy_file_range(from, &in_64, to, NULL, size, 0)) == size);
		expect(in + in_64 == size && lseek(to, 0, SEEK_CUR) == size);
	}
}

static void connect_by_tcp(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	ends[1] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 1) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) < 0 ||
	    connect(ends[1], (struct sockaddr *)&address, size) < 0)
		exit(3);
	ends[0] = accept(listener, NULL, NULL);
}

static void connect_by_pipe(void)
{
	expect(pipe(ends) == 0 && fcntl(ends[0], F_SETPIPE_SZ, 16384) > 0);
}

static void connect_locally(void)
{
	expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 16384 }, sizeof(int));
}

static void make_semaphores(void)
{
	handles[0] = semget(IPC_PRIVATE, 2, 0600);
}

static const struct kind {
	const char *name;
	void (*set_up)(void);
	void (*side)(int side);
} kinds[] = {
	{ "epoll", connect_locally, epoll_side },
	{ "timed-socket", connect_locally, timed_socket_side },
	{ "sigtimedwait", connect_locally, signal_side },
	{ "semop", make_semaphores, semaphore_side },
	{ "pipe", connect_by_pipe, pipe_side },
	{ "local-socket", connect_locally, socket_side },
	{ "tcp", connect_by_tcp, socket_side },
	{ "zero", connect_locally, zero_side },
	{ "random", connect_locally, random_side },
	{ "file", connect_locally, file_side },
};

static void *run_other_side(void *kind)
{
	threads[1] = pthread_self();
	((const struct kind *)kind)->side(1);
	return NULL;
}

int main(int argc, char **argv)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	for (size_t i = 0; i < SIZE; i++)
		sent[i] = (char)(1 + i % 251);
	for (size_t k = 0; argc == 3 && k < sizeof(kinds) / sizeof(kinds[0]); k++) {
		if (strcmp(argv[1], kinds[k].name) != 0)
			continue;
		count = strtol(argv[2], NULL, 10);
		kinds[k].set_up();
		threads[0] = pthread_self();
		pthread_t other;
		pthread_create(&other, NULL, run_other_side, (void *)&kinds[k]);
		kinds[k].side(0);
		pthread_join(other, NULL);
		if (kinds[k].set_up == make_semaphores)
			semctl(handles[0], 0, IPC_RMID);
		printf("%ld wrong\n", wrong);
		return wrong != 0;
	}
	return 2;
}
