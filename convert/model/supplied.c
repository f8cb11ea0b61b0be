#include "convert/model/supplied.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/parse.h"

#define USAGE_STATUS 2
#define PAGE (4 * KIB)

static struct error *add_segments(struct supplied *supplied, struct elf_image *image, uint64_t bias)
{
	bool has_code = false;
	VECTOR_FOR_EACH (segment, &image->segments) {
		if (!segment->is_code || !segment->size)
			continue;
		const uint64_t start = segment->address + bias;
		const struct range range = { start, range_end(start, segment->size), image,
					     segment->offset - start };
		const struct range *other = range_map_next(&supplied->code, start);
		if (other && other->start < range.end)
			return error_advise(
				error_new("%s and %s have code at the same address", image->path,
					  ((const struct elf_image *)other->owner)->path),
				"say where each was loaded, as FILE@ADDR");
		range_map_insert(&supplied->code, range);
		has_code = true;
	}
	return has_code ? NULL : error_new("%s has no executable segment", image->path);
}

struct error *supplied_add(struct supplied *supplied, const char *argument)
{
	CLEANUP(freep) char *path = must_strdup(argument);
	/* A file's own name may hold an @. */
	char *at = access(path, F_OK) == 0 ? NULL : strrchr(path, '@');
	uint64_t address = 0;
	if (at) {
		*at++ = '\0';
		char *rest = at;
		if (!parse_hex_field(&rest, &address) || *rest)
			return error_with_status(error_new("--elf: '%s' is not a hex address", at),
						 USAGE_STATUS);
	}
	/* perf.data must name it from any folder. */
	CLEANUP(freep) char *real = realpath(path, NULL);
	if (!real)
		return error_from_errno(errno, "--elf: cannot open %s", path);
	struct elf_image *image;
	TRY(error_prefix(elf_image_open(real, &image), "--elf"));
	VECTOR_PUSH(&supplied->images, image);
	uint64_t bias = 0;
	if (at && image->segments.count) {
		/* An address from /proc/PID/maps is that of the segment's page. */
		const uint64_t first = image->segments.items[0].address;
		bias = address - (address % PAGE ? first : first - first % PAGE);
	}
	return error_prefix(add_segments(supplied, image, bias), "--elf");
}

void supplied_deinit(struct supplied *supplied)
{
	VECTOR_FOR_EACH (image, &supplied->images)
		elf_image_destroy(*image);
	VECTOR_FREE(&supplied->images);
	range_map_clear(&supplied->code);
}

bool supplied_has(const struct supplied *supplied, const char *path)
{
	VECTOR_FOR_EACH (image, &supplied->images) {
		if (strcmp((*image)->path, path) == 0)
			return true;
	}
	return false;
}

void supplied_put_records(const struct supplied *supplied, const struct thread *thread,
			  const struct sample_layout *layout, const struct sample_id *where,
			  struct buffer *out)
{
	RANGE_MAP_FOR_EACH (code, &supplied->code) {
		const struct elf_image *image = code->owner;
		for (uint64_t start = code->start; start < code->end;) {
			const struct range *own = range_map_next(&thread->process->maps, start);
			const uint64_t end = own ? MIN(own->start, code->end) : code->end;
			const struct mmap_record mmap = { .cpumode = PERF_RECORD_MISC_USER,
							  .pid = thread->process->pid,
							  .tid = thread->tid,
							  .start = start,
							  .length = end - start,
							  .offset = start + code->value,
							  .prot = PROT_READ | PROT_EXEC,
							  .flags = MAP_PRIVATE,
							  .mark = { .build_id = image->build_id },
							  .path = image->path };
			if (end > start)
				mmap_record_put(out, &mmap, layout, where);
			start = own ? own->end : code->end;
		}
	}
}
