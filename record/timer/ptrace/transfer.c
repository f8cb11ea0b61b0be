#include "record/timer/ptrace/transfer.h"

#include <limits.h>
#include <linux/net.h>
#include <sys/socket.h>
#include <unistd.h>

#include "record/timer/ptrace/descriptor.h"

#define MAX_VECTOR 1024
#define BLOCKING_SINKS (IS_GENERATOR | IS_PIPE | IS_TERMINAL | IS_STREAM_SOCKET)
/* With any other, a call does not wait, or is not the same in two parts as in one. */
#define HARMLESS_FLAGS (MSG_WAITALL | MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_CMSG_CLOEXEC)

/* The words of a struct msghdr. */
enum { NAME, NAME_SIZE, VECTOR_ADDRESS, VECTOR_COUNT, CONTROL, CONTROL_SIZE, FLAGS, HEADER_WORDS };

enum memory { NO_MEMORY, PLAIN, VECTORED, MESSAGE };

/* A number is that of an argument. The memory comes just before its size. */
static const struct shape {
	enum memory memory;
	unsigned size;
	unsigned flags; /* A socket call's; 0 if there are none. */
	unsigned fd;	/* It must be of one of the `kinds`, if there are any. */
	unsigned kinds;
	bool needs_waitall;
} shapes[] = {
	[CALL_READ] = { PLAIN, 2, .kinds = IS_GENERATOR },
	[CALL_READV] = { VECTORED, 2, .kinds = IS_GENERATOR },
	[CALL_WRITE] = { PLAIN, 2, .kinds = BLOCKING_SINKS },
	[CALL_WRITEV] = { VECTORED, 2, .kinds = BLOCKING_SINKS },
	[CALL_RECV] = { PLAIN, 2, 3, .kinds = IS_STREAM_SOCKET, .needs_waitall = true },
	[CALL_RECVMSG] = { MESSAGE, 2, 2, .kinds = IS_STREAM_SOCKET, .needs_waitall = true },
	[CALL_SEND] = { PLAIN, 2, 3, .kinds = IS_STREAM_SOCKET },
	[CALL_SENDMSG] = { MESSAGE, 2, 2, .kinds = IS_STREAM_SOCKET },
	[CALL_GETRANDOM] = { PLAIN, 1, .kinds = 0 },
	[CALL_SENDFILE] = { NO_MEMORY, 3, .kinds = IS_FILE | IS_STREAM_SOCKET },
	[CALL_COPY_FILE_RANGE] = { NO_MEMORY, 4, .fd = 2, .kinds = IS_FILE },
	[CALL_SOCKETCALL] = { 0 },
};

static void unpack_socketcall(struct transfer *transfer)
{
	static const struct {
		enum call_kind kind;
		size_t count;
	} calls[] = {
		[SYS_SEND] = { CALL_SEND, 4 },	     [SYS_SENDTO] = { CALL_SEND, 6 },
		[SYS_RECV] = { CALL_RECV, 4 },	     [SYS_RECVFROM] = { CALL_RECV, 6 },
		[SYS_SENDMSG] = { CALL_SENDMSG, 3 }, [SYS_RECVMSG] = { CALL_RECVMSG, 3 },
	};
	struct system_call *call = &transfer->call;
	const uint64_t which = transfer->socketcall = call->arguments[0];
	if (which < ARRAY_SIZE(calls) && detour_read_words(&transfer->detour, call->arguments[1],
							   call->arguments, calls[which].count))
		call->kind = calls[which].kind;
}

static bool find_vector(struct transfer *transfer, const struct shape *shape)
{
	const uint64_t *arguments = transfer->call.arguments;
	uint64_t header[HEADER_WORDS] = {
		[VECTOR_ADDRESS] = arguments[1], [VECTOR_COUNT] = arguments[2]
	};
	if (shape->memory == MESSAGE &&
	    !detour_read_words(&transfer->detour, arguments[1], header, HEADER_WORDS))
		return false;
	transfer->vector = header[VECTOR_ADDRESS];
	transfer->vector_count = (uint32_t)header[VECTOR_COUNT];
	/* The call has overwritten the size of this room, so the rest could not use it. */
	return transfer->call.kind != CALL_RECVMSG || !header[CONTROL];
}

struct iovecs {
	uint64_t items[MAX_VECTOR][2]; /* An address and a size. */
};

static bool read_vector(const struct transfer *transfer, struct iovecs *out)
{
	return transfer->vector_count <= MAX_VECTOR &&
	       detour_read_words(&transfer->detour, transfer->vector, (uint64_t *)out->items,
				 2 * transfer->vector_count);
}

/* 0 if it cannot be told. */
static uint64_t size_asked_for(struct transfer *transfer, const struct shape *shape)
{
	if (shape->memory < VECTORED)
		return transfer->call.arguments[shape->size];
	struct iovecs vector;
	if (!find_vector(transfer, shape) || !read_vector(transfer, &vector))
		return 0;
	uint64_t total = 0;
	for (size_t i = 0; i < transfer->vector_count; i++)
		total = saturating_add(total, vector.items[i][1]);
	return total;
}

bool transfer_init(struct transfer *transfer, const struct tracee *tracee,
		   const struct registers *registers, const struct system_call *call)
{
	if (registers->result <= 0)
		return false;
	*transfer = (struct transfer){ .detour = { *tracee, *registers, 0 },
				       .call = *call,
				       .done = (uint64_t)registers->result };
	if (call->kind == CALL_SOCKETCALL)
		unpack_socketcall(transfer);
	const struct shape *shape = &shapes[transfer->call.kind];
	const uint64_t *arguments = transfer->call.arguments;
	const uint32_t flags = shape->flags ? (uint32_t)arguments[shape->flags] : 0;
	if (!shape->size || (flags & ~(uint32_t)HARMLESS_FLAGS) ||
	    (shape->needs_waitall && !(flags & MSG_WAITALL)))
		return false;
	const uint64_t most_in_one_call = (uint64_t)INT_MAX + 1 - (uint64_t)getpagesize();
	const uint64_t asked_for = size_asked_for(transfer, shape);
	transfer->total = MIN(asked_for, most_in_one_call);
	return transfer->done < transfer->total &&
	       (!shape->kinds || descriptor_is(tracee, arguments[shape->fd], shape->kinds));
}

/* What a call reads from memory, besides the program's own data. */
struct call_data {
	uint64_t iovec[2];
	uint64_t header[HEADER_WORDS];
	uint64_t arguments[CALL_ARGUMENTS];
};

#define DATA_WORDS (sizeof(struct call_data) / sizeof(uint64_t))

static uint64_t address_in_data(const struct transfer *transfer, size_t offset)
{
	const size_t word_size = transfer->detour.registers.word_size;
	return detour_data_address(&transfer->detour, DATA_WORDS * word_size) +
	       offset / sizeof(uint64_t) * word_size;
}

/* The program's iovecs stay as they are, so one that is partly done is a piece by itself. */
static bool aim_at_vector(struct transfer *transfer, struct call_data *data)
{
	struct iovecs vector;
	if (!read_vector(transfer, &vector))
		return false;
	size_t index = 0;
	uint64_t offset = transfer->done;
	for (; index < transfer->vector_count && offset >= vector.items[index][1]; index++)
		offset -= vector.items[index][1];
	if (index == transfer->vector_count)
		return false;
	data->header[VECTOR_ADDRESS] =
		transfer->vector + index * 2 * transfer->detour.registers.word_size;
	data->header[VECTOR_COUNT] = transfer->vector_count - index;
	if (!offset)
		return true;
	transfer->piece = MIN(transfer->piece, vector.items[index][1] - offset);
	data->iovec[0] = vector.items[index][0] + offset;
	data->iovec[1] = transfer->piece;
	data->header[VECTOR_ADDRESS] = address_in_data(transfer, offsetof(struct call_data, iovec));
	data->header[VECTOR_COUNT] = 1;
	return true;
}

static bool aim_at_rest(struct transfer *transfer, uint64_t *arguments, struct call_data *data)
{
	const struct shape *shape = &shapes[transfer->call.kind];
	transfer->piece = transfer->total - transfer->done;
	/* Had the peer gone during the one call, that would have raised no SIGPIPE. */
	if (shape->flags)
		arguments[shape->flags] |= MSG_NOSIGNAL;
	if (shape->memory < VECTORED) {
		arguments[shape->size] = transfer->piece;
		arguments[shape->size - 1] += shape->memory == PLAIN ? transfer->done : 0;
		return true;
	}
	if (!aim_at_vector(transfer, data))
		return false;
	if (shape->memory == MESSAGE) {
		arguments[1] = address_in_data(transfer, offsetof(struct call_data, header));
	} else {
		arguments[1] = data->header[VECTOR_ADDRESS];
		arguments[2] = data->header[VECTOR_COUNT];
	}
	return true;
}

bool transfer_continue(struct transfer *transfer)
{
	struct system_call call = transfer->call;
	struct call_data data = { 0 };
	if (!aim_at_rest(transfer, call.arguments, &data))
		return false;
	if (transfer->socketcall) {
		memcpy(data.arguments, call.arguments, sizeof(data.arguments));
		call.arguments[0] = transfer->socketcall;
		call.arguments[1] =
			address_in_data(transfer, offsetof(struct call_data, arguments));
	}
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	if (transfer->socketcall || transfer->vector) {
		detour_put_words(&transfer->detour, &bytes, data.iovec, ARRAY_SIZE(data.iovec));
		detour_put_words(&transfer->detour, &bytes, data.header, HEADER_WORDS);
		detour_put_words(&transfer->detour, &bytes, data.arguments, CALL_ARGUMENTS);
	}
	return detour_enter(&transfer->detour, &call, buffer_span(&bytes), transfer->done);
}

void transfer_end(const struct transfer *transfer)
{
	cpu_return(&transfer->detour.tracee, &transfer->detour.registers, transfer->done);
}
