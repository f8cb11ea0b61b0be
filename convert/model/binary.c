#include "convert/model/binary.h"

#include <sys/mman.h>

void binaries_init(struct binaries *binaries, const struct recording *recording)
{
	*binaries = (struct binaries){ .recording = recording };
	table_init(&binaries->by_key, sizeof(struct binary *));
	table_init(&binaries->by_path, sizeof(struct binary *));
}

static void binary_destroy(struct binary *binary)
{
	catalog_release(binary->build);
	VECTOR_FOR_EACH (build, &binary->stale_builds)
		catalog_release(*build);
	VECTOR_FREE(&binary->stale_builds);
	VECTOR_FREE(&binary->file_keys);
	free(binary->name);
	free(binary->path);
	free(binary);
}

void binaries_deinit(struct binaries *binaries)
{
	VECTOR_FOR_EACH (binary, &binaries->list)
		binary_destroy(*binary);
	VECTOR_FREE(&binaries->list);
	table_deinit(&binaries->by_key);
	table_deinit(&binaries->by_path);
}

static struct binary *intern(struct binaries *binaries, struct key key, enum binary_kind kind,
			     const char *name, const char *path)
{
	struct binary *binary = table_pointer(&binaries->by_key, key);
	if (binary)
		return binary;
	binary = must_calloc(1, sizeof(*binary));
	binary->index = (uint32_t)binaries->list.count;
	binary->kind = kind;
	binary->name = must_strdup(name);
	binary->path = must_strdup(path);
	VECTOR_PUSH(&binaries->list, binary);
	table_set_pointer(&binaries->by_key, key, binary);
	return binary;
}

struct binary *binaries_named(struct binaries *binaries, enum binary_kind kind, const char *name)
{
	return intern(binaries, key_text(name, kind), kind, name, name);
}

struct binary *binaries_settled(struct binaries *binaries, const char *path, struct key identity)
{
	identity.high ^= key_text(path, 0).high;
	struct binary *binary = intern(binaries, identity, BINARY_FILE, path, path);
	if (!binary->is_settled)
		binary->state = FILE_MISSING;
	binary->is_settled = true;
	return binary;
}

static void remove_idle(struct table *table, uint64_t time)
{
	for (uint32_t i = table->count; i--;) {
		if (((const struct binary *)table_pointer_at(table, i))->needed_at < time)
			table_remove(table, *table_key(table, i));
	}
}

void binaries_sweep(struct binaries *binaries, uint64_t time)
{
	remove_idle(&binaries->by_key, time);
	remove_idle(&binaries->by_path, time);
	uint32_t kept = 0;
	VECTOR_FOR_EACH (item, &binaries->list) {
		struct binary *binary = *item;
		while (binary->stale_builds.count)
			catalog_release(binary->stale_builds.items[--binary->stale_builds.count]);
		if (binary->needed_at < time) {
			binary_destroy(binary);
			continue;
		}
		binary->index = kept;
		binaries->list.items[kept++] = binary;
	}
	binaries->list.count = kept;
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]", as the kernel spells it. */
static char *module_name(const char *path)
{
	const char *base = basename(path);
	const char *extension = strstr(base, ".ko");
	if (*path == '[' || !extension)
		return must_strdup(path);
	char *name = must_format("[%.*s]", (int)(extension - base), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static struct binary *kernel_binary(struct binaries *binaries, const struct mmap_record *mmap)
{
	/* Old perf spells it [kernel.kallsyms._text]; the trampolines are the kernel's own code. */
	if (starts_with(mmap->path, "[kernel.kallsyms") ||
	    strcmp(mmap->path, "__entry_SYSCALL_64_trampoline") == 0)
		return binaries_named(binaries, BINARY_KERNEL, KERNEL_NAME);
	CLEANUP(freep) char *name = module_name(mmap->path);
	return intern(binaries, key_text(name, BINARY_MODULE), BINARY_MODULE, name, mmap->path);
}

static void note_inode_at_path(struct binaries *binaries, struct binary *binary)
{
	struct binary **first = table_ensure(&binaries->by_path, key_text(binary->path, 0));
	if (!*first)
		*first = binary;
	else if (*first != binary)
		binary->shares_path = (*first)->shares_path = true;
}

static struct binary *file_binary(struct binaries *binaries, const struct mmap_record *mmap)
{
	const struct recording *recording = binaries->recording;
	const struct key file_key = mmap_record_file_key(mmap);
	const struct identity_fact *identity = table_find(&recording->identities, file_key);

	/* One file may be mapped before and after it is deleted, or told of in two ways. */
	struct mmap_record plain = *mmap;
	CLEANUP(freep) char *path =
		recording->identifies_files ? mmap_plain_path(mmap->path) : must_strdup(mmap->path);
	if (!recording->identifies_files)
		plain.mark.generation = 0;
	if (identity && identity->build_id.size)
		plain.mark.build_id = identity->build_id;
	plain.path = path;
	struct key key = mmap_record_file_key(&plain);
	key.low ^= key_bytes(plain.mark.build_id.bytes, plain.mark.build_id.size, 0).low;

	const struct fingerprint fingerprint = fingerprint_from_fact(
		table_find(&recording->identities, fingerprint_key(file_key)));
	const struct binary *rival = table_pointer(&binaries->by_key, key);
	if (rival && fingerprints_conflict(&rival->fingerprint, &fingerprint))
		key.high ^= fingerprint.layout ^ fingerprint.tail;

	struct binary *binary = intern(binaries, key, BINARY_FILE, path, path);
	binary->mark = plain.mark;
	if (identity && !binary->has_identity) {
		binary->identity = *identity;
		binary->fingerprint = fingerprint;
		binary->has_identity = true;
	}
	bool is_listed = false;
	VECTOR_FOR_EACH (listed, &binary->file_keys)
		is_listed |= key_equal(*listed, file_key);
	if (!is_listed && recording->identifies_files)
		VECTOR_PUSH(&binary->file_keys, file_key);
	if (plain.mark.inode)
		note_inode_at_path(binaries, binary);
	return binary;
}

/*
 * Runtimes that keep code unwritable map it twice, from a file that is no ELF file. Other tools do
 * not say which files are ELF, so there only a memfd counts.
 */
static bool is_generated_in_file(const struct recording *recording, const struct mmap_record *mmap)
{
	return (recording->identifies_files || starts_with(mmap->path, "/memfd:")) &&
	       (mmap->flags & MAP_SHARED) && !mmap->mark.build_id.size &&
	       !table_find(&recording->identities, mmap_record_file_key(mmap));
}

static struct binary *user_binary(struct binaries *binaries, const struct mmap_record *mmap)
{
	if (mmap_path_is_anonymous(mmap->path))
		return binaries_named(binaries, BINARY_ANONYMOUS, "[anon]");
	if (strcmp(mmap->path, UNKNOWN_NAME) == 0)
		return binaries_named(binaries, BINARY_UNKNOWN, UNKNOWN_NAME);
	if (is_generated_in_file(binaries->recording, mmap))
		return binaries_named(binaries, BINARY_ANONYMOUS, mmap->path);
	if (*mmap->path == '[' && strcmp(mmap->path, VDSO_NAME) != 0)
		return binaries_named(binaries, BINARY_OPAQUE, mmap->path);
	return file_binary(binaries, mmap);
}

struct binary *binaries_mapped(struct binaries *binaries, const struct mmap_record *mmap,
			       uint64_t time)
{
	const bool in_kernel = mmap->cpumode == PERF_RECORD_MISC_KERNEL;
	struct binary *binary =
		in_kernel ? kernel_binary(binaries, mmap) : user_binary(binaries, mmap);
	if (in_kernel && mmap->mark.build_id.size)
		binary->mark = mmap->mark;
	if (!binary->first_mapping.length && !mmap->is_data) {
		binary->first_mapping.start = mmap->start;
		binary->first_mapping.length = mmap->length;
		binary->first_mapping.offset = mmap->offset;
		binary->first_mapping.time = time;
	}
	return binary;
}

const struct build_id *binary_recorded_id(const struct binaries *binaries,
					  const struct binary *binary)
{
	if (binary->mark.build_id.size || binary->shares_path)
		return &binary->mark.build_id;
	const struct build_id *listed =
		table_find(&binaries->recording->listed_ids, key_text(binary->path, 0));
	return listed ? listed : &binary->mark.build_id;
}
