#include "record/capture/vdso.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "record/os/memory.h"

#define MAX_SIZE MIB

void vdsos_deinit(struct vdsos *vdsos)
{
	buffer_deinit(&vdsos->ours.image);
	buffer_deinit(&vdsos->other.image);
}

/* Leaves `vdso` as it is unless the memory holds an image. */
static void read_image(struct vdso *vdso, const char *proc, uint32_t tid, uint64_t address,
		       size_t size)
{
	CLEANUP(buffer_deinit) struct buffer image = { 0 };
	image.size = memory_read(proc, tid, address, buffer_reserve(&image, size), size);
	if (image.size < size)
		return;
	const struct build_id id = build_id_from_image(buffer_span(&image));
	if (!id.size)
		return;
	vdso->build_id = id;
	vdso->image.size = 0;
	buffer_put_span(&vdso->image, buffer_span(&image));
}

const struct vdso *vdsos_find(struct vdsos *vdsos, const char *proc, const struct mmap_record *mmap)
{
	if (mmap->length > MAX_SIZE)
		return NULL;
	const size_t size = (size_t)mmap->length;
	const bool is_our_kind = (mmap->start > UINT32_MAX) == (UINTPTR_MAX > UINT32_MAX);
	struct vdso *vdso = is_our_kind ? &vdsos->ours : &vdsos->other;
	if (is_our_kind && !vdso->image.size)
		read_image(vdso, proc, (uint32_t)getpid(), getauxval(AT_SYSINFO_EHDR), size);
	/* An address does not tell i386 from x32, so the other kind is read each time. */
	if (!is_our_kind || !vdso->image.size)
		read_image(vdso, proc, mmap->tid, mmap->start, size);
	return size && vdso->image.size == size ? vdso : NULL;
}
