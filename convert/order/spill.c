/* A block is its size, then for each record its time, its event and its bytes. */
#include "convert/order/spill.h"

#include "libutil/os/io.h"

#define BLOCK_SIZE (48 * KIB)
#define NAME "a temporary file"

static struct error *write_block(struct stage *stage)
{
	struct spill *spill = CONTAINER_OF(stage, struct spill, stage);
	if (!spill->block.size)
		return NULL;
	if (spill->fd < 0)
		TRY(io_open_temporary(&spill->fd));
	const uint32_t size = (uint32_t)(spill->block.size - sizeof(size));
	memcpy(spill->block.data, &size, sizeof(size));
	TRY(io_write(spill->fd, NAME, buffer_span(&spill->block)));
	spill->size += spill->block.size;
	spill->block.size = 0;
	return NULL;
}

static struct error *push(struct stage *stage, const struct batch *batch)
{
	struct spill *spill = CONTAINER_OF(stage, struct spill, stage);
	for (size_t i = 0; i < batch->count; i++) {
		if (!spill->block.size)
			buffer_put_u32(&spill->block, 0);
		buffer_put_u64(&spill->block, batch->records[i].time);
		buffer_put_u32(&spill->block, batch->records[i].event);
		buffer_put_span(&spill->block, record_span(&batch->records[i]));
		if (spill->block.size >= BLOCK_SIZE)
			TRY(write_block(stage));
	}
	return NULL;
}

void spill_init(struct spill *spill)
{
	*spill = (struct spill){ .stage = { .push = push, .finish = write_block }, .fd = -1 };
}

void spill_deinit(struct spill *spill)
{
	closep(&spill->fd);
	buffer_deinit(&spill->block);
}

struct error *spill_read(const struct spill *spill, uint64_t *offset, struct buffer *bytes,
			 struct record_list *out)
{
	uint32_t size = 0;
	size_t got;
	TRY(io_read_at(spill->fd, NAME, *offset, &size, sizeof(size), &got));
	bytes->size = 0;
	TRY(io_read_at(spill->fd, NAME, *offset + got, buffer_reserve(bytes, size), size,
		       &bytes->size));
	*offset += got + size;
	out->records.count = 0;
	struct cursor c = cursor_over(buffer_span(bytes), false);
	do {
		const uint64_t time = cursor_u64(&c);
		const uint32_t event = cursor_u32(&c);
		struct span record;
		if (!record_next(&c, &record))
			return error_new("%s has lost what was written to it", NAME);
		VECTOR_PUSH(&out->records,
			    (struct record){ record.data, time, event,
					     (uint16_t)record_header(record.data).type,
					     (uint16_t)record.size });
	} while (cursor_left(&c));
	return NULL;
}
