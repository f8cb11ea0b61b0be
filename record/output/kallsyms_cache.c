/* The file is the key, a count, that many u64 offsets, and the symbols as the stream has them. */
#include "record/output/kallsyms_cache.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libutil/os/io.h"
#include "libutil/os/outfile.h"
#include "libutil/os/owner.h"
#include "libutil/stream/facts.h"

#define FILE_NAME ".kallsyms-1"

bool kallsyms_cache_open(struct kallsyms_cache *cache, const char *folder, struct key key)
{
	CLEANUP(freep) char *path = must_format("%s/" FILE_NAME, folder);
	struct stat status;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status);
	if (fd < 0 || !owner_trusts(status.st_uid))
		return false;
	const size_t size = (size_t)status.st_size;
	const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;
	cache->file = (struct span){ bytes, size };
	struct cursor c = cursor_over(cache->file, false);
	struct key saved;
	cursor_copy(&c, &saved, sizeof(saved));
	cache->offsets = cursor_array(&c, cursor_u64(&c), WORD);
	if (c.overrun || !key_equal(saved, key))
		kallsyms_cache_close(cache);
	return cache->file.data;
}

void kallsyms_cache_close(struct kallsyms_cache *cache)
{
	if (cache->file.data)
		munmap((void *)cache->file.data, cache->file.size);
	*cache = (struct kallsyms_cache){ 0 };
}

bool kallsyms_cache_find(const struct kallsyms_cache *cache, uint64_t address, struct symbol *out)
{
	for (size_t low = 0, high = cache->offsets.size / WORD; low < high;) {
		const size_t middle = low + (high - low) / 2;
		struct cursor c = cursor_over(cache->file, false);
		cursor_seek(&c, span_u64(cache->offsets, middle));
		if (!symbol_fact_parse(&c, out))
			return false;
		if (address < out->start)
			high = middle;
		else if (address - out->start >= out->size)
			low = middle + 1;
		else
			return true;
	}
	return false;
}

void kallsyms_cache_save(const char *folder, struct key key, const struct symtab *symtab,
			 uint64_t limit)
{
	CLEANUP(buffer_deinit) struct buffer index = { 0 };
	CLEANUP(buffer_deinit) struct buffer symbols = { 0 };
	buffer_put(&index, &key, sizeof(key));
	buffer_put_u64(&index, symtab->symbols.count);
	const size_t index_size = index.size + symtab->symbols.count * WORD;
	VECTOR_FOR_EACH (symbol, &symtab->symbols) {
		buffer_put_u64(&index, index_size + symbols.size);
		symbol_fact_put(&symbols, symbol);
	}
	CLEANUP(closep) int folder_fd = -1;
	CLEANUP(outfile_destroyp) struct outfile *file = NULL;
	/* After a power failure it is of another boot, so it need not be synced. */
	if (symbols.size && index.size + symbols.size <= limit &&
	    succeeded(outfile_open_folder(folder, &folder_fd)) &&
	    succeeded(outfile_create_in(folder_fd, FILE_NAME, 0600, &file)) &&
	    succeeded(io_write(file->fd, FILE_NAME, buffer_span(&index))) &&
	    succeeded(io_write(file->fd, FILE_NAME, buffer_span(&symbols))))
		succeeded(outfile_publish(file, false));
}
