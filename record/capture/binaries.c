#include "record/capture/binaries.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libutil/binary/fingerprint.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"
#include "libutil/text.h"
#include "record/capture/locate.h"
#include "record/capture/memory_image.h"

#define MAX_EMBEDDED (1024 * MIB)
/* A wanted file that nothing maps is remembered a little, as its program may well run again. */
#define IDLE_SWEEPS 30
#define MAX_IDLE_FILES 256
/* Each container may have its own copy of one binary. */
#define MAX_KNOWN_INODES 65536

enum origin { FROM_FILE, FROM_VDSO, FROM_MEMORY };

struct held_file {
	struct identity_fact identity;
	struct fingerprint fingerprint; /* Only if it has a build id. */
	uint64_t version;		/* Of the copy of it that was last mapped. */
	char *path;
	struct file_mark mark;
	int fd; /* -1 once we have no use for it, or if we may not copy it. */
	dev_t device;
	ino_t inode;
	enum origin origin;
	bool is_wanted;
	bool is_embedded;
	bool is_marked;
	unsigned idle_sweeps;
	struct cache_job job;
};

/* A script maps libc many times, and it is opened for the first only. */
struct known_inode {
	struct held_file *file;
	struct file_mark mark;
	ino_t inode; /* As stat() has it. */
	uint64_t version;
	uint64_t checked_at; /* Until then, nothing wrote to it. */
};

void binaries_init(struct binaries *binaries, const struct capture_settings *settings,
		   const char *proc, struct round_builder *rounds, size_t descriptors)
{
	*binaries = (struct binaries){ .proc = proc,
				       .rounds = rounds,
				       .embeds_all = settings->self_contained,
				       .is_read_meanwhile = settings->is_read_meanwhile,
				       .descriptors_left = descriptors };
	table_init(&binaries->by_key, sizeof(struct held_file *));
	table_init(&binaries->by_inode, sizeof(struct known_inode));
	char *folder = NULL;
	if (!settings->no_cache)
		folder = settings->cache_folder ? must_strdup(settings->cache_folder) :
						  cache_default_folder();
	cache_thread_init(&binaries->cache, folder, settings->cache_limit);
}

static void let_go(struct binaries *binaries, struct held_file *file)
{
	binaries->descriptors_left += file->fd >= 0;
	closep(&file->fd);
	file->fd = -1;
}

static void destroy_file(struct binaries *binaries, struct held_file *file)
{
	let_go(binaries, file);
	free(file->path);
	free(file);
}

void binaries_deinit(struct binaries *binaries)
{
	cache_thread_deinit(&binaries->cache);
	for (uint32_t i = 0; i < binaries->by_key.count; i++)
		destroy_file(binaries, table_pointer_at(&binaries->by_key, i));
	table_deinit(&binaries->by_key);
	table_deinit(&binaries->by_inode);
	vdsos_deinit(&binaries->vdsos);
}

/* False if opening the file again might get us a copy that we lack. */
static bool is_in_hand(const struct held_file *file)
{
	return file && (file->is_embedded || atomic_load(&file->job.state) != CACHE_NOT_STORED ||
			(file->fd >= 0 && file_is_unchanged(file->fd, &file->identity)));
}

static uint64_t version_of(const struct stat *status)
{
	const uint64_t words[] = { (uint64_t)status->st_size, timespec_ns(status->st_mtim) };
	return key_bytes(words, sizeof(words), 0).low;
}

static bool is_that_version(const struct known_inode *known, const struct stat *status)
{
	return status->st_ino == known->inode && version_of(status) == known->version;
}

static bool lies_at(const struct known_inode *known, const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && is_that_version(known, &status);
}

/* False if the inode may have been written to since we opened it. */
static bool is_as_before(const struct binaries *binaries, struct known_inode *known,
			 const struct mmap_record *mmap, uint64_t mapped_at)
{
	if (mapped_at && mapped_at < known->checked_at)
		return true;
	const uint64_t now = monotonic_ns();
	struct stat status;
	const int fd = known->file->fd;
	if ((fd < 0 || fstat(fd, &status) < 0 || !is_that_version(known, &status)) &&
	    !lies_at(known, mmap->path)) {
		/* The path through /proc is last, as it takes several times as long. */
		CLEANUP(freep) char *in_its_root =
			must_format("%s/%u/root%s", binaries->proc, mmap->tid, mmap->path);
		if (!lies_at(known, in_its_root))
			return false;
	}
	known->checked_at = now;
	return true;
}

static bool is_another_build(const struct held_file *file, int fd, const struct stat *status)
{
	const struct fingerprint found = fingerprint_of_file(fd, (uint64_t)status->st_size);
	return fingerprints_conflict(&file->fingerprint, &found);
}

static bool take_descriptor(struct binaries *binaries)
{
	if (binaries->descriptors_left) {
		binaries->descriptors_left--;
		return true;
	}
	if (!binaries->has_run_out)
		log_note("too few descriptors to hold every binary, so convert before they change; "
			 "raise ulimit -n");
	binaries->has_run_out = true;
	return false;
}

/* Takes over the descriptor. */
static struct held_file *adopt(struct binaries *binaries, const struct mmap_record *mmap,
			       struct key key, const struct located *found)
{
	struct held_file *file = table_pointer(&binaries->by_key, key);
	if (is_in_hand(file)) {
		file->version = version_of(&found->status);
		close(found->fd);
		return file;
	}
	if (!file) {
		file = must_calloc(1, sizeof(*file));
		file->fd = -1;
		file->path = mmap_plain_path(mmap->path);
		file->mark = mmap->mark;
		table_set_pointer(&binaries->by_key, key, file);
	}
	let_go(binaries, file);
	file->version = version_of(&found->status);
	if (found->build_id.size) {
		file->fingerprint = fingerprint_of_file(found->fd, (uint64_t)found->status.st_size);
		const struct identity_fact fact = fingerprint_as_fact(&file->fingerprint, key);
		round_builder_put_identity(binaries->rounds, &fact);
	}
	if (locate_may_read(binaries->proc, mmap->tid, &found->status) && take_descriptor(binaries))
		file->fd = found->fd;
	else
		close(found->fd);
	file->device = found->status.st_dev;
	file->inode = found->status.st_ino;
	file->is_wanted = false;
	binaries->unwanted_count += file->fd >= 0;
	file->identity =
		(struct identity_fact){ key, found->build_id, (uint64_t)found->status.st_size,
					timespec_ns(found->status.st_mtim) };
	round_builder_put_identity(binaries->rounds, &file->identity);
	return file;
}

static struct held_file *adopt_image(struct binaries *binaries, const struct mmap_record *mmap,
				     enum origin origin, struct span image)
{
	const struct key mapped = mmap_record_file_key(mmap);
	const struct key key = origin == FROM_MEMORY ? memory_image_key(mapped) : mapped;
	struct held_file *file = table_pointer(&binaries->by_key, key);
	if (file)
		return file;
	struct located copy = { .fd = memfd_create("image", MFD_CLOEXEC),
				.build_id = build_id_from_image(image) };
	if (copy.fd < 0 || !succeeded(io_write(copy.fd, mmap->path, image)) ||
	    fstat(copy.fd, &copy.status) < 0) {
		closep(&copy.fd);
		return NULL;
	}
	file = adopt(binaries, mmap, key, &copy);
	file->origin = origin;
	return file;
}

static struct held_file *identify_vdso(struct binaries *binaries, struct mmap_record *mmap)
{
	const struct vdso *vdso = vdsos_find(&binaries->vdsos, binaries->proc, mmap);
	if (!vdso)
		return NULL;
	mmap->mark = (struct file_mark){ .build_id = build_id_for_perf(&vdso->build_id) };
	return adopt_image(binaries, mmap, FROM_VDSO, buffer_span(&vdso->image));
}

static struct held_file *identify_in_memory(struct binaries *binaries, struct mmap_record *mmap)
{
	struct file_mark *mark = &mmap->mark;
	struct held_file *file =
		table_pointer(&binaries->by_key, memory_image_key(mmap_record_file_key(mmap)));
	CLEANUP(buffer_deinit) struct buffer image = { 0 };
	if (file || !memory_image_read(binaries->proc, mmap, &image))
		return file;
	const struct build_id id = build_id_from_image(buffer_span(&image));
	if (mark->build_id.size ? !build_id_matches(&mark->build_id, &id) : !mark->inode)
		return NULL;
	if (id.size)
		*mark = (struct file_mark){ .build_id = build_id_for_perf(&id) };
	else
		mark->generation = key_bytes(image.data, image.size, 0).low;
	return adopt_image(binaries, mmap, FROM_MEMORY, buffer_span(&image));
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
	/* And each library in an archive is a binary of its own. */
	mark->generation = version_of(&found->status) + found->member_start;
}

/* True if another build goes by this path and build id, so that this one must go by its inode. */
static bool has_rival(const struct binaries *binaries, struct mmap_record mmap,
		      const struct located *found)
{
	if (!found->build_id.size)
		return false;
	mmap.mark.build_id = found->build_id;
	const struct held_file *file =
		table_pointer(&binaries->by_key, mmap_record_file_key(&mmap));
	return file && file->version != version_of(&found->status) &&
	       is_another_build(file, found->fd, &found->status);
}

struct held_file *binaries_identify(struct binaries *binaries, struct mmap_record *mmap,
				    uint64_t mapped_at)
{
	if (strcmp(mmap->path, VDSO_NAME) == 0)
		return identify_vdso(binaries, mmap);
	if (mmap->path[0] != '/' || mmap_path_is_anonymous(mmap->path))
		return NULL;
	const struct key key = mmap_record_file_key(mmap);
	struct known_inode *known = table_find(&binaries->by_inode, key);
	/* A file that we may not copy for one process, we may for another. */
	if (known && is_as_before(binaries, known, mmap, mapped_at) &&
	    (known->file->fd >= 0 || is_in_hand(known->file))) {
		mmap->mark = known->mark;
		return known->file;
	}
	const uint64_t now = monotonic_ns();
	struct located found;
	if (!locate_mapped_file(binaries->proc, mmap, mapped_at, &found))
		return identify_in_memory(binaries, mmap);
	const bool names_inode = mmap->mark.inode != 0;
	if (has_rival(binaries, *mmap, &found))
		found.build_id = (struct build_id){ 0 };
	improve_mark(&mmap->mark, &found);
	struct held_file *file = adopt(binaries, mmap, mmap_record_file_key(mmap), &found);
	if (names_inode && !found.member_start)
		*(struct known_inode *)table_ensure(&binaries->by_inode, key) =
			(struct known_inode){ file, mmap->mark, found.status.st_ino,
					      version_of(&found.status), now };
	return file;
}

void binaries_describe(const struct held_file *file, struct mmap_record *mmap)
{
	mmap->path = file->path;
	mmap->mark = file->mark;
}

/* True if a converter on this machine would find the file, or its twin, by its path. */
static bool is_at_its_path(const struct held_file *file)
{
	struct stat status;
	if (file->origin != FROM_FILE || stat(file->path, &status) < 0)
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

static void embed(struct binaries *binaries, struct held_file *file)
{
	if (file->identity.size <= MAX_EMBEDDED) {
		file->is_embedded =
			round_builder_put_file(binaries->rounds, &file->identity, file->fd);
		return;
	}
	log_note("%s is not in the recording, as it is larger than %s", file->path,
		 text_size(MAX_EMBEDDED).text);
	file->is_embedded = true;
}

/* Packages seldom change, and are many. */
static bool is_the_systems(const struct held_file *file)
{
	static const char *const places[] = { "/usr/", "/lib", "/bin/", "/sbin/" };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (starts_with(file->path, places[i]))
			return true;
	}
	return false;
}

/* Returns false if the cache is too full for it. */
static bool put_in_cache(struct binaries *binaries, struct held_file *file)
{
	file->job.item = (struct cache_item){ .path = file->path,
					      .id = identity_cache_id(&file->identity),
					      .fd = file->fd,
					      .size = file->identity.size,
					      .mtime_ns = file->identity.mtime_ns,
					      .is_original = file->origin == FROM_FILE };
	/* A part must not take the place of the whole. */
	return file->origin == FROM_MEMORY || cache_thread_submit(&binaries->cache, &file->job);
}

/* A reader may come to the file's samples at any time, and it may be gone by then. */
static bool is_at_risk(const struct binaries *binaries, const struct held_file *file)
{
	return binaries->is_read_meanwhile && atomic_load(&file->job.state) == CACHE_NOT_STORED &&
	       !is_the_systems(file);
}

void binaries_want(struct binaries *binaries, struct held_file *file)
{
	if (file->is_wanted)
		return;
	file->is_wanted = true;
	if (file->fd < 0 || !file_is_unchanged(file->fd, &file->identity))
		return;
	const bool is_crowded_out = !put_in_cache(binaries, file) && !is_the_systems(file);
	if (!binaries->embeds_all && !is_crowded_out && !is_at_risk(binaries, file) &&
	    is_at_its_path(file))
		return;
	embed(binaries, file);
	/* By the end of the round, it may have been overwritten. */
	if (file->origin == FROM_FILE)
		round_builder_flush(binaries->rounds);
}

void binaries_end_round(struct binaries *binaries)
{
	for (uint32_t i = 0; binaries->is_read_meanwhile && i < binaries->by_key.count; i++) {
		struct held_file *file = table_pointer_at(&binaries->by_key, i);
		if (file->is_wanted && file->fd >= 0 && !file->is_embedded &&
		    atomic_load(&file->job.state) != CACHE_STORED &&
		    (is_at_risk(binaries, file) || !is_at_its_path(file)))
			embed(binaries, file);
	}
}

void binaries_keep(struct held_file *file)
{
	file->is_marked = true;
}

static void rescue(struct binaries *binaries, struct held_file *file)
{
	const int state = atomic_load(&file->job.state);
	if (!file->is_wanted || file->fd < 0 || state == CACHE_PENDING)
		return;
	if (state != CACHE_STORED && !file->is_embedded && !is_at_its_path(file))
		embed(binaries, file);
	if (state == CACHE_STORED || file->is_embedded)
		let_go(binaries, file);
}

void binaries_sweep(struct binaries *binaries)
{
	size_t idle_count = 0;
	VECTOR(struct held_file *) gone = { 0 };
	for (uint32_t i = binaries->by_key.count; i--;) {
		struct held_file *file = table_pointer_at(&binaries->by_key, i);
		rescue(binaries, file);
		file->idle_sweeps = file->is_marked ? 0 : file->idle_sweeps + 1;
		file->is_marked = false;
		if (!file->idle_sweeps || atomic_load(&file->job.state) == CACHE_PENDING ||
		    (file->is_wanted && file->idle_sweeps < IDLE_SWEEPS &&
		     idle_count++ < MAX_IDLE_FILES))
			continue;
		VECTOR_PUSH(&binaries->rounds->round->forgotten, file->identity.file);
		VECTOR_PUSH(&binaries->rounds->round->forgotten,
			    fingerprint_key(file->identity.file));
		table_remove(&binaries->by_key, file->identity.file);
		VECTOR_PUSH(&gone, file);
	}
	for (uint32_t i = binaries->by_inode.count; i--;) {
		const struct known_inode *known = table_value(&binaries->by_inode, i);
		if (!table_find(&binaries->by_key, known->file->identity.file) ||
		    binaries->by_inode.count > MAX_KNOWN_INODES)
			table_remove(&binaries->by_inode, *table_key(&binaries->by_inode, i));
	}
	VECTOR_FOR_EACH (file, &gone)
		destroy_file(binaries, *file);
	VECTOR_FREE(&gone);
}

void binaries_finish(struct binaries *binaries)
{
	cache_thread_finish(&binaries->cache);
	for (uint32_t i = 0; i < binaries->by_key.count; i++)
		rescue(binaries, table_pointer_at(&binaries->by_key, i));
}

int binaries_descriptor(const struct held_file *file, uint64_t *size)
{
	*size = file ? file->identity.size : 0;
	return file ? file->fd : -1;
}
