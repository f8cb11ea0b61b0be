#include "convert/core/recording.h"

#include <fcntl.h>

#include "libutil/os/io.h"
#include "libutil/text.h"

#define DAMAGE_REASONS_KEPT 5
#define SPOOL_ALIGNMENT (64 * KIB)
#define MAX_EMBEDDED_BYTES (UINT64_C(32) << 30)

void recording_init(struct recording *recording)
{
	*recording = (struct recording){ .spool_fd = -1 };
	event_table_init(&recording->events);
	table_init(&recording->identities, sizeof(struct identity_fact));
	table_init(&recording->listed_ids, sizeof(struct build_id));
	table_init(&recording->embedded, sizeof(struct embedded_file));
	table_init(&recording->forgotten, sizeof(uint64_t));
}

void recording_deinit(struct recording *recording)
{
	host_deinit(&recording->host);
	event_table_deinit(&recording->events);
	for (size_t i = 0; i < FEATURE_COUNT; i++)
		buffer_deinit(&recording->features[i]);
	table_deinit(&recording->identities);
	table_deinit(&recording->listed_ids);
	table_deinit(&recording->embedded);
	table_deinit(&recording->forgotten);
	aggregate_deinit(&recording->aggregate);
	closep(&recording->spool_fd);
	symtab_deinit(&recording->kernel_symbols);
	VECTOR_FOR_EACH (name, &recording->kernel_names)
		free(*name);
	VECTOR_FREE(&recording->kernel_names);
	VECTOR_FOR_EACH (reason, &recording->damage)
		free(*reason);
	VECTOR_FREE(&recording->damage);
}

void recording_damaged(struct recording *recording, const char *format, ...)
{
	if (recording->damage_count++ < DAMAGE_REASONS_KEPT)
		VECTOR_PUSH(&recording->damage, FORMATTED(format));
}

struct error *recording_embed(struct recording *recording, const struct file_fact *piece)
{
	struct embedded_file *file = table_find(&recording->embedded, piece->file);
	if (!file) {
		if (piece->size >
		    MAX_EMBEDDED_BYTES - (recording->spool_size - recording->spool_freed))
			return error_new("the files in the recording exceed the limit of %s",
					 text_size(MAX_EMBEDDED_BYTES).text);
		if (recording->spool_fd < 0)
			TRY(io_open_temporary(&recording->spool_fd));
		file = table_ensure(&recording->embedded, piece->file);
		*file = (struct embedded_file){ .offset = recording->spool_size,
						.size = piece->size };
		recording->spool_size += ALIGN_UP(piece->size, SPOOL_ALIGNMENT);
	}
	/* A piece that came before, or one that follows a missing piece, adds nothing. */
	if (piece->offset != file->received || piece->bytes.size > file->size - file->received)
		return NULL;
	file->received += piece->bytes.size;
	return io_write_at(recording->spool_fd, "a temporary file", file->offset + piece->offset,
			   piece->bytes);
}

const struct embedded_file *recording_embedded(const struct recording *recording, struct key file)
{
	const struct embedded_file *embedded = table_find(&recording->embedded, file);
	return embedded && embedded->size && embedded->received == embedded->size ? embedded : NULL;
}

void recording_forget(struct recording *recording, uint64_t time, const struct table *in_use)
{
	for (uint32_t i = recording->forgotten.count; i--;) {
		const struct key key = *table_key(&recording->forgotten, i);
		const struct embedded_file *file = table_find(&recording->embedded, key);
		if (*(const uint64_t *)table_value(&recording->forgotten, i) >= time ||
		    (file && table_find(in_use, key_number(file->offset))))
			continue;
		const uint64_t size = file ? ALIGN_UP(file->size, SPOOL_ALIGNMENT) : 0;
		if (size &&
		    fallocate(recording->spool_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			      (off_t)file->offset, (off_t)size) == 0)
			recording->spool_freed += size;
		table_remove(&recording->embedded, key);
		table_remove(&recording->identities, key);
		table_remove(&recording->forgotten, key);
	}
}

void recording_add_kernel_symbol(struct recording *recording, struct symbol symbol)
{
	char *name = must_strdup(symbol.name);
	VECTOR_PUSH(&recording->kernel_names, name);
	symbol.name = name;
	symtab_add(&recording->kernel_symbols, symbol);
}
