/* The targets that send a recording through the whole converter. */
#include <sys/mman.h>
#include <unistd.h>

#include "convert/conversion.h"
#include "libutil/os/io.h"
#include "libutil/stream/block.h"
#include "tests/fuzz/targets.h"

#define MAX_ARGUMENTS 24
#define NOISE 0

/* An input's size picks one, so that an input which does harm is an ordinary recording. */
static const char *const option_sets[] = {
	"-l --lines -o out.data --folded - --kallsyms root/kallsyms",
	"--json -l --by tid -o - --pprof /dev/null",
	"--dump -o /dev/null --elf root/app --flamegraph /dev/null",
	"-l --by time --time 0,1 --cpu 0,1 -o /dev/null --vmlinux root/app",
	"--json --by cmdline --no-perf-data --folded - --no-inline --invert --ignore ^x",
};

/* These need no records. The input is named again after each. */
static const char *const pprof_option_sets[] = {
	"-l --lines --folded - --pprof /dev/null --diff",
	"--json -l --by time --flamegraph /dev/null --firefox /dev/null",
	"--focus a --html /dev/null --diff",
};

static bool convert(const char *format, struct span recording, size_t choice)
{
	CLEANUP(closep) const int fd = memfd_create("input", MFD_CLOEXEC);
	REQUIRE(fd >= 0 && succeeded(io_write(fd, "the input", recording)));
	CLEANUP(freep) char *path = must_format("/proc/self/fd/%d", fd);
	const bool is_pprof = strcmp(format, "pprof") == 0;
	CLEANUP(freep) char *line = must_format(
		"fuzz %s --input-format %s --symfs root --no-buildid-cache %s%s%s", path, format,
		is_pprof ? pprof_option_sets[choice % ARRAY_SIZE(pprof_option_sets)] :
			   option_sets[choice % ARRAY_SIZE(option_sets)],
		is_pprof ? " " : "", is_pprof ? path : "");
	const char *words[MAX_ARGUMENTS + 1] = { 0 };
	int count = 0;
	for (char *rest = line; rest && count < MAX_ARGUMENTS;)
		words[count++] = strsep(&rest, " ");
	CLEANUP(options_deinit) struct options options;
	REQUIRE(succeeded(options_parse(&options, count, (char *const *)words)));
	bool is_complete;
	return succeeded(conversion_run(&options, &is_complete));
}

bool fuzz_perf(struct span input)
{
	return convert("perf", input, input.size);
}

bool fuzz_pprof(struct span input)
{
	return convert("pprof", input, input.size);
}

bool fuzz_operf(struct span input)
{
	return convert("operf", input, input.size);
}

bool fuzz_akaros(struct span input)
{
	return convert("akaros", input, input.size);
}

/* No fuzzer can guess a digest, so a key of zeros stands for that of the latest mapping. */
static void supply_key(uint16_t type, struct buffer *body, struct key *latest)
{
	struct cursor run = cursor_over(buffer_span(body), false);
	struct mmap_record mmap;
	for (struct span record; type == BLOCK_SIDEBAND && record_next(&run, &record);) {
		if (mmap_record_parse(record, &mmap))
			*latest = mmap_record_file_key(&mmap);
	}
	if ((type == BLOCK_IDENTITIES || type == BLOCK_FILE) && body->size >= sizeof(*latest) &&
	    !span_u64(buffer_span(body), 0))
		memcpy(body->data, latest, sizeof(*latest));
}

void fuzz_seal(struct span input, struct buffer *stream)
{
	CLEANUP(buffer_deinit) struct buffer body = { 0 };
	struct stream_writer writer;
	struct key latest = { 0 };
	struct block block = { 0 };
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	stream_begin(&writer, stream);
	for (struct cursor c = cursor_over(input, false); cursor_left(&c);) {
		const uint8_t type = cursor_u8(&c);
		const uint8_t flags = cursor_u8(&c);
		const uint8_t lost = cursor_u8(&c);
		const size_t size = cursor_u16(&c);
		body.size = 0;
		buffer_put_span(type == NOISE ? stream : &body,
				cursor_bytes(&c, MIN(size, cursor_left(&c))));
		if (type == NOISE)
			continue;
		supply_key(type, &body, &latest);
		writer.sequence += lost;
		writer.sideband_count += lost % 2;
		block_fill(&block, zstd, type, flags & (BLOCK_REQUIRED | BLOCK_REPEATS),
			   buffer_span(&body));
		stream_put_block(&writer, &block, stream);
	}
	ZSTD_freeCCtx(zstd);
	buffer_deinit(&block.body);
}

bool fuzz_kprof(struct span input)
{
	CLEANUP(buffer_deinit) struct buffer stream = { 0 };
	fuzz_seal(input, &stream);
	return convert("kprof", buffer_span(&stream), input.size);
}
