#include "record/capture/cmdline_reader.h"

#include <fcntl.h>

#include "libutil/os/io.h"

#define LONGEST_CMDLINE (16 * KIB)

struct cmdline_reader *cmdline_reader_create(const char *proc, struct round_builder *rounds)
{
	struct cmdline_reader *reader = must_calloc(1, sizeof(*reader));
	*reader = (struct cmdline_reader){ .proc = proc, .rounds = rounds };
	table_init(&reader->unread, 0);
	table_init(&reader->due, 0);
	table_init(&reader->sent, sizeof(struct key));
	return reader;
}

void cmdline_reader_destroy(struct cmdline_reader *reader)
{
	if (!reader)
		return;
	table_deinit(&reader->unread);
	table_deinit(&reader->due);
	table_deinit(&reader->sent);
	free(reader);
}

static void read_cmdline(struct cmdline_reader *reader, uint32_t pid)
{
	uint8_t bytes[LONGEST_CMDLINE];
	/* The two times let the converter see if an exec came in between. */
	struct note_record note = {
		.other_time = monotonic_ns(), .pid = pid, .tid = pid, .bytes = { bytes, 0 }
	};
	CLEANUP(freep) char *path = must_format("%s/%u/cmdline", reader->proc, pid);
	CLEANUP(closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || !succeeded(io_read_at(fd, path, 0, bytes, sizeof(bytes), &note.bytes.size)) ||
	    !note.bytes.size)
		return;
	note.time = monotonic_ns();
	table_remove(&reader->unread, key_number(pid));
	const struct key digest = key_bytes(bytes, note.bytes.size, 0);
	struct key *sent = table_ensure(&reader->sent, key_number(pid));
	if (key_equal(*sent, digest))
		return;
	*sent = digest;
	CLEANUP(buffer_deinit) struct buffer record = { 0 };
	note_record_put(&record, NOTE_CMDLINE, &note);
	stack_delta_put(round_builder_samples(reader->rounds), buffer_span(&record));
}

/* The arguments are in place only once the program is mapped, so an exec is too early to read. */
void cmdline_reader_sideband(struct cmdline_reader *reader, struct span record, uint32_t pid)
{
	struct comm_record comm;
	const uint32_t type = record_header(record.data).type;
	if (type == PERF_RECORD_COMM && comm_record_parse(record, &comm) && comm.is_exec) {
		table_intern(&reader->unread, key_number(comm.pid));
		table_remove(&reader->sent, key_number(comm.pid));
	} else if (type == PERF_RECORD_MMAP2 && table_find(&reader->unread, key_number(pid))) {
		read_cmdline(reader, pid);
	} else if (type == PERF_RECORD_EXIT) {
		table_remove(&reader->unread, key_number(pid));
		table_remove(&reader->sent, key_number(pid));
	}
}

void cmdline_reader_sampled(struct cmdline_reader *reader, uint32_t pid)
{
	if (table_insert(&reader->due, key_number(pid)) &&
	    table_find(&reader->unread, key_number(pid)))
		read_cmdline(reader, pid);
}

void cmdline_reader_poll(struct cmdline_reader *reader)
{
	for (uint32_t i = 0; i < reader->due.count; i++)
		read_cmdline(reader, (uint32_t)table_key(&reader->due, i)->low);
	table_clear(&reader->due);
}

void cmdline_reader_end_round(struct cmdline_reader *reader)
{
	table_clear(&reader->sent);
}
