/*
 * The file is a digest of the rest, the addresses of _text and _stext, a count, and that many u64
 * offsets of symbols. Each is a u64 start, a u32 size, and its text as kallsyms_module() expects.
 */
#include "libutil/binary/kallsyms_cache.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libutil/cursor.h"
#include "libutil/os/io.h"
#include "libutil/os/outfile.h"
#include "libutil/os/owner.h"

#define FILE_NAME ".kallsyms-1"

/* A file that is damaged, or of another layout, thus counts as one of another boot. */
static struct key digest_of(struct span file, const struct kallsyms_store *store)
{
	return key_bytes(file.data + sizeof(struct key), file.size - sizeof(struct key),
			 store->key.high ^ store->key.low);
}

static bool open_cache(struct kallsyms *kallsyms, const struct kallsyms_store *store)
{
	CLEANUP(freep) char *path = must_format("%s/" FILE_NAME, store->folder);
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status);
	if (fd < 0 || !owner_trusts(status.st_uid))
		return false;
	const size_t size = (size_t)status.st_size;
	const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;
	kallsyms->cache = (struct span){ bytes, size };
	struct cursor c = cursor_over(kallsyms->cache, false);
	struct key saved;
	cursor_copy(&c, &saved, sizeof(saved));
	kallsyms->text_address = cursor_u64(&c);
	kallsyms->stext_address = cursor_u64(&c);
	kallsyms->cache_offsets = cursor_array(&c, cursor_u64(&c), sizeof(uint64_t));
	kallsyms->line_count = kallsyms->cache_offsets.size / sizeof(uint64_t);
	if (c.overrun || !key_equal(saved, digest_of(kallsyms->cache, store)))
		kallsyms_deinit(kallsyms);
	return kallsyms->cache.data;
}

static void put_symbol(struct buffer *out, const struct symbol *symbol)
{
	buffer_put_u64(out, symbol->start);
	buffer_put_u32(out, symbol->size);
	buffer_put_string(out, symbol->name - 1);
	if (kallsyms_module(symbol))
		buffer_put_string(out, kallsyms_module(symbol));
}

static bool parse_symbol(struct cursor *c, struct symbol *out)
{
	*out = (struct symbol){ .start = cursor_u64(c) };
	out->size = cursor_u32(c);
	cursor_skip(c, 1);
	out->name = cursor_string(c);
	if (!c->overrun && kallsyms_module(out))
		cursor_string(c);
	return !c->overrun;
}

static void save(const struct kallsyms *kallsyms, const struct kallsyms_store *store)
{
	const struct symtab *symtab = &kallsyms->symtab;
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	buffer_put_zeros(&bytes, sizeof(struct key));
	buffer_put_u64(&bytes, kallsyms->text_address);
	buffer_put_u64(&bytes, kallsyms->stext_address);
	buffer_put_u64(&bytes, symtab->symbols.count);
	const size_t offsets_at = bytes.size;
	buffer_put_zeros(&bytes, symtab->symbols.count * sizeof(uint64_t));
	for (size_t i = 0; i < symtab->symbols.count; i++) {
		const uint64_t offset = bytes.size;
		memcpy(bytes.data + offsets_at + i * sizeof(offset), &offset, sizeof(offset));
		put_symbol(&bytes, &symtab->symbols.items[i]);
	}
	const struct key digest = digest_of(buffer_span(&bytes), store);
	memcpy(bytes.data, &digest, sizeof(digest));
	CLEANUP(closep) int folder_fd = -1;
	CLEANUP(outfile_destroyp) struct outfile *file = NULL;
	/* After a power failure it is of another boot, so it need not be synced. */
	if (symtab->symbols.count && bytes.size <= store->limit &&
	    succeeded(outfile_open_folder(store->folder, &folder_fd)) &&
	    succeeded(outfile_create_in(folder_fd, FILE_NAME, 0600, &file)) &&
	    succeeded(io_write(file->fd, FILE_NAME, buffer_span(&bytes))))
		succeeded(outfile_publish(file, false));
}

struct error *kallsyms_load_running(struct kallsyms *kallsyms, const char *proc,
				    const struct kallsyms_store *store)
{
	if (store->folder && open_cache(kallsyms, store))
		return NULL;
	CLEANUP(freep) char *path = must_format("%s/kallsyms", proc);
	TRY(kallsyms_load(kallsyms, path));
	if (store->folder)
		save(kallsyms, store);
	return NULL;
}

bool kallsyms_find(struct kallsyms *kallsyms, uint64_t address, struct symbol *out)
{
	for (size_t low = 0, high = kallsyms->cache_offsets.size / sizeof(uint64_t); low < high;) {
		const size_t middle = low + (high - low) / 2;
		struct cursor c = cursor_over(kallsyms->cache, false);
		cursor_seek(&c, span_u64(kallsyms->cache_offsets, middle));
		if (!parse_symbol(&c, out))
			return false;
		if (address < out->start)
			high = middle;
		else if (address - out->start >= out->size)
			low = middle + 1;
		else
			return true;
	}
	const struct symbol *listed = symtab_find(&kallsyms->symtab, address);
	if (listed)
		*out = *listed;
	return listed;
}
