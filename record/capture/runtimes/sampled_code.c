/*
 * Saves the generated code at which samples with a stack copy were taken. From it the converter
 * tells a prologue or an epilogue, where the frame pointer is the caller's, from a function's body.
 */
#include "libutil/range_map.h"
#include "record/capture/runtimes/runtime.h"
#include "record/os/memory.h"
#include "record/os/registers.h"

#define MAX_WINDOWS 65536
/* After so many in a row, we take it that the process may not be read. */
#define MAX_FAILURES 64

struct generator {
	struct range_map code;
	unsigned failures;
};

struct window {
	uint64_t read_at;
	uint64_t saved_at;
	uint64_t round; /* That it was saved in, by the count of samples before that. */
	struct key digest;
};

struct sampled_code {
	struct runtime runtime;
	const struct runtime_host *host;
	struct table generators; /* By pid. */
	struct table windows;	 /* By pid and address. */
	struct buffer note;
};

static struct sampled_code *sampled_code_of(struct runtime *runtime)
{
	return CONTAINER_OF(runtime, struct sampled_code, runtime);
}

static void mapped(struct runtime *self, const struct mapped_code *code)
{
	const struct mmap_record *mmap = code->mmap;
	if (!mapped_code_is_generated(code))
		return;
	struct generator *generator =
		table_ensure(&sampled_code_of(self)->generators, key_number(mmap->pid));
	range_map_insert(
		&generator->code,
		(struct range){ mmap->start, range_end(mmap->start, mmap->length), NULL, 0 });
}

static void ended(struct runtime *self, uint32_t pid)
{
	struct table *generators = &sampled_code_of(self)->generators;
	struct generator *generator = table_find(generators, key_number(pid));
	if (!generator)
		return;
	range_map_clear(&generator->code);
	table_remove(generators, key_number(pid));
}

static void forked(struct runtime *self, uint32_t parent_pid, uint32_t pid, uint64_t time)
{
	(void)time;
	struct table *generators = &sampled_code_of(self)->generators;
	ended(self, pid);
	const struct generator *parent = table_find(generators, key_number(parent_pid));
	if (!parent)
		return;
	struct generator child = { 0 };
	range_map_copy(&child.code, &parent->code);
	*(struct generator *)table_ensure(generators, key_number(pid)) = child;
}

/* Rings are drained one by one, so a sample may be older than the note for another CPU's. */
static bool is_still_saved(const struct runtime_host *host, const struct window *window,
			   uint64_t time)
{
	return time >= window->saved_at && time < window->saved_at + CODE_WINDOW_LIFE / 2 &&
	       (!host->drops_old_rounds || window->round == host->rounds->sample_count);
}

/* Code may be replaced at any time, so a read counts only for the samples that came before it. */
static void sampled(struct runtime *self, const struct sample_id *where, uint64_t ip)
{
	struct sampled_code *saver = sampled_code_of(self);
	struct generator *generator =
		saver->generators.count ? table_find(&saver->generators, key_number(where->pid)) :
					  NULL;
	if (!generator || generator->failures >= MAX_FAILURES ||
	    !range_map_find(&generator->code, ip))
		return;
	if (saver->windows.count >= MAX_WINDOWS)
		table_clear(&saver->windows);
	const uint64_t start = ip - ip % CODE_WINDOW_STEP;
	struct window *window = table_ensure(&saver->windows, key_pair(where->pid, start));
	const bool is_saved = is_still_saved(saver->host, window, where->time);
	if (window->read_at >= where->time && (is_saved || generator->failures))
		return;
	window->read_at = monotonic_ns();
	uint8_t bytes[CODE_WINDOW_SIZE];
	const size_t size = memory_read(saver->host->proc, where->pid, start, bytes, sizeof(bytes));
	generator->failures = size ? 0 : generator->failures + 1;
	const struct key digest = key_bytes(bytes, size, 0);
	if (!size || (is_saved && key_equal(digest, window->digest)))
		return;
	window->digest = digest;
	window->saved_at = where->time;
	window->round = saver->host->rounds->sample_count;
	saver->note.size = 0;
	note_record_put(&saver->note, NOTE_CODE_WINDOW,
			&(struct note_record){ where->time - 1, window->read_at, where->pid,
					       where->tid, .ip = start, .bytes = { bytes, size } });
	stack_delta_put(round_builder_samples(saver->host->rounds), buffer_span(&saver->note));
}

static void destroy(struct runtime *self)
{
	struct sampled_code *saver = sampled_code_of(self);
	for (uint32_t i = 0; i < saver->generators.count; i++)
		range_map_clear(&((struct generator *)table_value(&saver->generators, i))->code);
	table_deinit(&saver->generators);
	table_deinit(&saver->windows);
	buffer_deinit(&saver->note);
	free(saver);
}

struct runtime *sampled_code_create(const struct runtime_host *host)
{
	if (!CONVERTER_READS_CODE)
		return NULL;
	struct sampled_code *saver = must_calloc(1, sizeof(*saver));
	saver->runtime = (struct runtime){ .mapped = mapped,
					   .forked = forked,
					   .ended = ended,
					   .destroy = destroy,
					   .sampled = sampled };
	saver->host = host;
	table_init(&saver->generators, sizeof(struct generator));
	table_init(&saver->windows, sizeof(struct window));
	return &saver->runtime;
}
