#include "record/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/binary/fingerprint.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/locate.h"

#define MAX_EMBEDDED (1024 * MIB)
/* A wanted file that nothing maps is remembered a little, as its program may well run again. */
#define IDLE_SWEEPS 30
#define MAX_IDLE_FILES 256
/* Nobody runs a program and replaces it this soon, but a script maps libc many times. */
#define LOOK_INTERVAL (4 * NS_PER_MS)

struct file {
	struct identity_fact identity;
	struct fingerprint fingerprint; /* Only if it has a build id. */
	uint64_t version;		/* Of the copy of it that was last mapped. */
	uint64_t checked_at; /* When the mapping was made whose version we last checked. */
	char *path;
	int fd; /* -1 once we have no use for it, or if we may not copy it. */
	dev_t device;
	ino_t inode;
	bool is_vdso;
	bool is_wanted;
	bool is_embedded;
	bool is_marked;
	unsigned idle_sweeps;
	struct keep_job job;
};

struct recent {
	struct file *file;
	struct file_mark mark;
};

void files_init(struct files *files, const struct options *options, const char *proc,
		struct outbox *outbox, size_t descriptors)
{
	*files = (struct files){ .proc = proc,
				 .outbox = outbox,
				 .embeds_all = options->self_contained,
				 .descriptors_left = descriptors };
	table_init(&files->by_key, sizeof(struct file *));
	table_init(&files->recent, sizeof(struct recent));
	char *folder = NULL;
	if (!options->no_cache)
		folder = options->cache_folder ? must_strdup(options->cache_folder) :
						 cache_default_folder();
	keeper_init(&files->keeper, folder, options->cache_limit);
}

static void let_go(struct files *files, struct file *file)
{
	files->descriptors_left += file->fd >= 0;
	closep(&file->fd);
	file->fd = -1;
}

static void destroy_file(struct files *files, struct file *file)
{
	let_go(files, file);
	free(file->path);
	free(file);
}

void files_deinit(struct files *files)
{
	keeper_deinit(&files->keeper);
	for (uint32_t i = 0; i < files->by_key.count; i++)
		destroy_file(files, table_pointer_at(&files->by_key, i));
	table_deinit(&files->by_key);
	table_deinit(&files->recent);
	vdsos_deinit(&files->vdsos);
}

/* False if a fresh look at the file might get us a copy that we lack. */
static bool is_in_hand(const struct file *file)
{
	return file && (file->is_embedded || atomic_load(&file->job.state) != KEEP_NOT_STORED ||
			(file->fd >= 0 && file_is_unchanged(file->fd, &file->identity)));
}

static uint64_t version_of(const struct stat *status)
{
	const uint64_t words[] = { (uint64_t)status->st_size, timespec_ns(status->st_mtim) };
	return key_bytes(words, sizeof(words), 0).low;
}

static bool has_version(const char *path, uint64_t version)
{
	struct stat status;
	return stat(path, &status) == 0 && version_of(&status) == version;
}

/* False if the mapping, though it has the file's build id, may be of another build. */
static bool looks_as_before(const struct files *files, struct file *file,
			    const struct mmap_record *mmap, uint64_t mapped_at)
{
	if (mapped_at && mapped_at < file->checked_at + LOOK_INTERVAL)
		return true;
	CLEANUP(freep) char *in_its_root =
		must_format("%s/%u/root%s", files->proc, mmap->tid, mmap->path);
	/* The path through /proc is second, as it takes several times as long. */
	if (!has_version(mmap->path, file->version) && !has_version(in_its_root, file->version))
		return false;
	file->checked_at = mapped_at;
	return true;
}

static bool is_another_build(const struct file *file, int fd, const struct stat *status)
{
	const struct fingerprint found = fingerprint_of_file(fd, (uint64_t)status->st_size);
	return fingerprints_conflict(&file->fingerprint, &found);
}

static bool take_descriptor(struct files *files)
{
	if (files->descriptors_left) {
		files->descriptors_left--;
		return true;
	}
	if (!files->has_run_out)
		log_note("too few descriptors to hold every binary, so convert before they change; "
			 "raise ulimit -n");
	files->has_run_out = true;
	return false;
}

/* Takes over the descriptor. */
static struct file *adopt(struct files *files, const struct mmap_record *mmap,
			  const struct located *found)
{
	const struct key key = mmap_record_file_key(mmap);
	struct file *file = table_pointer(&files->by_key, key);
	if (is_in_hand(file)) {
		file->version = version_of(&found->status);
		close(found->fd);
		return file;
	}
	if (!file) {
		file = must_calloc(1, sizeof(*file));
		file->fd = -1;
		file->path = mmap_plain_path(mmap->path);
		table_set_pointer(&files->by_key, key, file);
	}
	let_go(files, file);
	file->version = version_of(&found->status);
	if (found->build_id.size) {
		file->fingerprint = fingerprint_of_file(found->fd, (uint64_t)found->status.st_size);
		const struct identity_fact fact = fingerprint_as_fact(&file->fingerprint, key);
		outbox_put_identity(files->outbox, &fact);
	}
	if (locate_may_read(files->proc, mmap->tid, &found->status) && take_descriptor(files))
		file->fd = found->fd;
	else
		close(found->fd);
	file->device = found->status.st_dev;
	file->inode = found->status.st_ino;
	file->is_wanted = false;
	files->unwanted_count += file->fd >= 0;
	file->identity =
		(struct identity_fact){ key, found->build_id, (uint64_t)found->status.st_size,
					timespec_ns(found->status.st_mtim) };
	outbox_put_identity(files->outbox, &file->identity);
	return file;
}

static struct file *identify_vdso(struct files *files, struct mmap_record *mmap)
{
	const struct vdso *vdso = vdsos_find(&files->vdsos, files->proc, mmap);
	if (!vdso)
		return NULL;
	mmap->mark = (struct file_mark){ .build_id = build_id_for_perf(&vdso->build_id) };
	struct file *file = table_pointer(&files->by_key, mmap_record_file_key(mmap));
	if (file)
		return file;
	struct located copy = { .fd = memfd_create("vdso", MFD_CLOEXEC),
				.build_id = vdso->build_id };
	if (copy.fd < 0 || !succeeded(io_write(copy.fd, VDSO_NAME, buffer_span(&vdso->image))) ||
	    fstat(copy.fd, &copy.status) < 0) {
		closep(&copy.fd);
		return NULL;
	}
	file = adopt(files, mmap, &copy);
	file->is_vdso = true;
	return file;
}

static void improve_mark(struct file_mark *mark, const struct located *found)
{
	if (found->build_id.size) {
		*mark = (struct file_mark){ .build_id = build_id_for_perf(&found->build_id) };
		return;
	}
	/* A file that is rewritten in place keeps its inode, but must not keep its key. */
	mark->build_id = (struct build_id){ 0 };
	mark->inode = found->status.st_ino;
	mark->generation = version_of(&found->status);
}

/* True if another build goes by this path and build id, so that this one must go by its inode. */
static bool has_rival(const struct files *files, struct mmap_record mmap,
		      const struct located *found)
{
	if (!found->build_id.size)
		return false;
	mmap.mark.build_id = found->build_id;
	const struct file *file = table_pointer(&files->by_key, mmap_record_file_key(&mmap));
	return file && file->version != version_of(&found->status) &&
	       is_another_build(file, found->fd, &found->status);
}

struct file *files_identify(struct files *files, struct mmap_record *mmap, uint64_t mapped_at)
{
	if (strcmp(mmap->path, VDSO_NAME) == 0)
		return identify_vdso(files, mmap);
	if (mmap->path[0] != '/' || mmap_path_is_anonymous(mmap->path))
		return NULL;
	const struct key key = mmap_record_file_key(mmap);
	struct file *file = mmap->mark.build_id.size ? table_pointer(&files->by_key, key) : NULL;
	if (is_in_hand(file) && looks_as_before(files, file, mmap, mapped_at))
		return file;
	const struct recent *recent = table_find(&files->recent, key);
	if (recent) {
		mmap->mark = recent->mark;
		return recent->file;
	}
	struct located found;
	if (!locate_mapped_file(files->proc, mmap, mapped_at, &found))
		return file;
	const bool names_inode = mmap->mark.inode != 0;
	if (has_rival(files, *mmap, &found)) {
		/* It may have taken the path only after the mapping was made. */
		if (!names_inode && locate_has_changed_since(&found.status, mapped_at)) {
			close(found.fd);
			return file;
		}
		found.build_id = (struct build_id){ 0 };
	}
	improve_mark(&mmap->mark, &found);
	file = adopt(files, mmap, &found);
	if (names_inode)
		*(struct recent *)table_ensure(&files->recent, key) =
			(struct recent){ file, mmap->mark };
	return file;
}

void files_look_afresh(struct files *files)
{
	if (files->recent.count)
		table_clear(&files->recent);
}

/* True if a converter on this machine would find the file, or its twin, by its path. */
static bool is_at_its_path(const struct file *file)
{
	struct stat status;
	if (file->is_vdso || stat(file->path, &status) < 0)
		return false;
	if (status.st_dev == file->device && status.st_ino == file->inode)
		return true;
	if ((uint64_t)status.st_size != file->identity.size)
		return false;
	CLEANUP(closep) const int fd = io_open_regular(AT_FDCWD, file->path, 0, &status);
	const struct build_id id = fd < 0 ? (struct build_id){ 0 } : build_id_from_file(fd);
	return build_id_matches(&file->identity.build_id, &id) &&
	       !is_another_build(file, fd, &status);
}

static void embed(struct files *files, struct file *file)
{
	if (file->identity.size <= MAX_EMBEDDED) {
		file->is_embedded = outbox_put_file(files->outbox, &file->identity, file->fd);
		return;
	}
	log_note("%s is not in the recording, as it is larger than %s", file->path,
		 text_size(MAX_EMBEDDED).text);
	file->is_embedded = true;
}

void files_want(struct files *files, struct file *file)
{
	if (file->is_wanted)
		return;
	file->is_wanted = true;
	if (file->fd < 0 || !file_is_unchanged(file->fd, &file->identity))
		return;
	if (files->embeds_all || !is_at_its_path(file)) {
		embed(files, file);
		/* By the end of the round, it may have been overwritten. */
		if (!file->is_vdso)
			outbox_flush(files->outbox);
	}
	file->job.item = (struct cache_item){ .path = file->path,
					      .id = identity_cache_id(&file->identity),
					      .fd = file->fd,
					      .size = file->identity.size,
					      .mtime_ns = file->identity.mtime_ns,
					      .is_original = !file->is_vdso };
	keeper_submit(&files->keeper, &file->job);
}

void file_keep(struct file *file)
{
	file->is_marked = true;
}

static void rescue(struct files *files, struct file *file)
{
	const int state = atomic_load(&file->job.state);
	if (!file->is_wanted || file->fd < 0 || state == KEEP_PENDING)
		return;
	if (state != KEEP_STORED && !file->is_embedded && !is_at_its_path(file))
		embed(files, file);
	if (state == KEEP_STORED || file->is_embedded)
		let_go(files, file);
}

void files_sweep(struct files *files)
{
	files_look_afresh(files);
	size_t idle_count = 0;
	for (uint32_t i = files->by_key.count; i--;) {
		struct file *file = table_pointer_at(&files->by_key, i);
		rescue(files, file);
		file->idle_sweeps = file->is_marked ? 0 : file->idle_sweeps + 1;
		file->is_marked = false;
		if (!file->idle_sweeps || atomic_load(&file->job.state) == KEEP_PENDING ||
		    (file->is_wanted && file->idle_sweeps < IDLE_SWEEPS &&
		     idle_count++ < MAX_IDLE_FILES))
			continue;
		VECTOR_PUSH(&files->outbox->batch->forgotten, file->identity.file);
		VECTOR_PUSH(&files->outbox->batch->forgotten, fingerprint_key(file->identity.file));
		table_remove(&files->by_key, file->identity.file);
		destroy_file(files, file);
	}
}

void files_finish(struct files *files)
{
	keeper_finish(&files->keeper);
	for (uint32_t i = 0; i < files->by_key.count; i++)
		rescue(files, table_pointer_at(&files->by_key, i));
}
