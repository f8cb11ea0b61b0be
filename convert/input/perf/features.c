/* Checks perf's header features, brings them into this machine's byte order, and reads the host. */
#include "convert/input/perf/reader.h"
#include "libutil/text.h"

#define STRING_ALIGNMENT 64
#define MAX_TARGET_LENGTH 200
/* perf 6.1 gives up on all later features at a larger bpf_prog_info. */
#define MAX_BPF_INFO_SIZE 232

/*
 * The features that stay true of a converted file, and their layouts:
 *   4, 8  an integer of that many bytes    v, V  a u32 or u64 version, which must be 1
 *   s     a counted string                 b     a u32 count, and that many bytes
 *   m     a u64 count, and that many bits  p     a BPF program
 *   ( )   a u32 count of what is inside    [ ]   the same with a u64 count
 */
static const char *const layouts[FEATURE_COUNT] = {
	[FEATURE_HOSTNAME] = "s",
	[FEATURE_OSRELEASE] = "s",
	[FEATURE_VERSION] = "s",
	[FEATURE_ARCH] = "s",
	[FEATURE_NRCPUS] = "44",
	[FEATURE_CPUDESC] = "s",
	[FEATURE_CPUID] = "s",
	[FEATURE_TOTAL_MEM] = "8",
	[FEATURE_CMDLINE] = "(s)",
	[FEATURE_CPU_TOPOLOGY] = "(s)(s)",
	[FEATURE_NUMA_TOPOLOGY] = "(488s)",
	[FEATURE_BRANCH_STACK] = "",
	[FEATURE_PMU_MAPPINGS] = "(4s)",
	[FEATURE_CACHE] = "v(4444sss)",
	[FEATURE_MEM_TOPOLOGY] = "V8[88m]",
	[FEATURE_CLOCKID] = "8",
	[FEATURE_BPF_PROG_INFO] = "(p)",
	[FEATURE_BPF_BTF] = "(4b)",
	[FEATURE_CPU_PMU_CAPS] = "(ss)",
	[FEATURE_CLOCK_DATA] = "v488",
	[FEATURE_HYBRID_TOPOLOGY] = "(ss)",
	[FEATURE_PMU_CAPS] = "((ss)s)",
};

char *perf_feature_string(struct cursor *c)
{
	const struct span text = cursor_bytes(c, cursor_u32(c));
	return must_strndup((const char *)text.data, text.size);
}

static uint64_t copy_integer(struct cursor *c, struct buffer *out, bool is_wide)
{
	const uint64_t value = is_wide ? cursor_u64(c) : cursor_u32(c);
	if (is_wide)
		buffer_put_u64(out, value);
	else
		buffer_put_u32(out, (uint32_t)value);
	return value;
}

/* perf counts on its own padding, which other writers do not keep to. */
static void copy_string(struct cursor *c, struct buffer *out)
{
	CLEANUP(freep) char *text = perf_feature_string(c);
	const size_t size = ALIGN_UP(strlen(text) + 1, STRING_ALIGNMENT);
	buffer_put_u32(out, (uint32_t)size);
	buffer_put_text(out, text);
	buffer_put_zeros(out, size - strlen(text));
}

static void copy_bpf_program(struct cursor *c, struct buffer *out)
{
	const uint64_t info_size = copy_integer(c, out, false);
	const uint64_t data_size = copy_integer(c, out, false);
	copy_integer(c, out, true);
	c->overrun |= c->swapped || info_size > MAX_BPF_INFO_SIZE;
	buffer_put_span(out, cursor_bytes(c, info_size + data_size));
}

static void copy_field(struct cursor *c, struct buffer *out, char kind)
{
	if (kind == 's') {
		copy_string(c, out);
	} else if (kind == 'p') {
		copy_bpf_program(c, out);
	} else {
		const uint64_t value = copy_integer(c, out, strchr("8Vm", kind));
		if (kind == 'v' || kind == 'V')
			c->overrun |= value != 1;
		if (kind == 'b')
			buffer_put_span(out, cursor_bytes(c, value));
		for (uint64_t bit = 0; kind == 'm' && bit < value && !c->overrun; bit += 64)
			copy_integer(c, out, true);
	}
	c->overrun |= out->size > MAX_FEATURE_SIZE;
}

static const char *after_group(const char *layout)
{
	for (int depth = 1; depth; layout++)
		depth += (*layout == '(' || *layout == '[') - (*layout == ')' || *layout == ']');
	return layout;
}

/* Copies up to the end of the layout, or of the group that it lies in. */
static void copy_fields(struct cursor *c, struct buffer *out, const char *layout)
{
	while (*layout && *layout != ')' && *layout != ']') {
		const char kind = *layout++;
		if (kind != '(' && kind != '[') {
			copy_field(c, out, kind);
			continue;
		}
		for (uint64_t left = copy_integer(c, out, kind == '['); left && !c->overrun; left--)
			copy_fields(c, out, layout);
		layout = after_group(layout);
	}
}

/* Each later form adds a part. One that is not complete is padding, or of no use. */
static void copy_later_topology(struct cursor c, struct buffer *out, uint64_t cpus)
{
	static const struct {
		const char *once, *for_each_cpu;
	} parts[] = { { "", "44" }, { "(s)", "4" } };
	for (size_t i = 0; i < ARRAY_SIZE(parts) && cpus && !c.overrun; i++) {
		const size_t size_before = out->size;
		c.overrun |= cursor_left(&c) < sizeof(uint64_t);
		copy_fields(&c, out, parts[i].once);
		for (uint64_t cpu = 0; cpu < cpus && !c.overrun; cpu++)
			copy_fields(&c, out, parts[i].for_each_cpu);
		if (c.overrun)
			out->size = size_before;
	}
}

/* The command after "--" if there is one, and else the recorder's whole command line. */
static char *describe_target(const struct host *host)
{
	size_t first = 0;
	for (size_t i = 1; !first && i + 1 < host->arguments.count; i++) {
		if (strcmp(host->arguments.items[i], "--") == 0)
			first = i + 1;
	}
	struct buffer text = { 0 };
	for (size_t i = first; i < host->arguments.count && text.size < MAX_TARGET_LENGTH; i++) {
		const char *word = host->arguments.items[i];
		buffer_printf(&text, "%s%.*s", i > first ? " " : "", MAX_TARGET_LENGTH,
			      i ? word : basename(word));
	}
	return buffer_text(&text);
}

static void read_command_line(struct host *host, struct cursor *c)
{
	for (uint32_t count = cursor_u32(c); count; count--)
		VECTOR_PUSH(&host->arguments, perf_feature_string(c));
	if (host->arguments.count)
		host->target = describe_target(host);
}

static char **host_text(struct host *host, enum perf_feature number)
{
	char **const texts[FEATURE_COUNT] = {
		[FEATURE_HOSTNAME] = &host->hostname, [FEATURE_OSRELEASE] = &host->release,
		[FEATURE_VERSION] = &host->version,   [FEATURE_ARCH] = &host->arch,
		[FEATURE_CPUDESC] = &host->cpu_name,  [FEATURE_CPUID] = &host->cpu_id,
	};
	return texts[number];
}

/* `c` is over a body that has been checked. */
static void read_host(struct host *host, enum perf_feature number, struct cursor c)
{
	char **text = host_text(host, number);
	if (text && !*text) {
		CLEANUP(freep) char *value = perf_feature_string(&c);
		*text = *value ? TAKE(value) : NULL;
	} else if (number == FEATURE_NRCPUS) {
		host->cpus_available = cursor_u32(&c);
		host->cpus_online = cursor_u32(&c);
	} else if (number == FEATURE_TOTAL_MEM) {
		host->memory_kb = cursor_u64(&c);
	} else if (number == FEATURE_CMDLINE) {
		read_command_line(host, &c);
	} else if (number == FEATURE_CLOCK_DATA) {
		cursor_skip(&c, 2 * sizeof(uint32_t));
		host->wall_time = cursor_u64(&c);
		host->start_time = cursor_u64(&c);
	}
}

static void keep(struct recording *recording, enum perf_feature number, struct cursor c)
{
	struct buffer *out = &recording->features[number];
	copy_fields(&c, out, layouts[number]);
	if (c.overrun) {
		/* perf leaves a body empty when it has nothing to say. */
		recording->unknown_features += c.size != 0;
		buffer_deinit(out);
		return;
	}
	if (number == FEATURE_CPU_TOPOLOGY)
		copy_later_topology(c, out, recording->host.cpus_available);
	recording->has_feature[number] = true;
	read_host(&recording->host, number, cursor_over(buffer_span(out), false));
}

struct error *perf_feature_check_size(uint64_t size)
{
	if (size <= MAX_FEATURE_SIZE)
		return NULL;
	return error_new("a header feature of %s exceeds the limit of %zu MiB",
			 text_size(size).text, MAX_FEATURE_SIZE / MIB);
}

void perf_feature_read(struct perf_reader *reader, uint64_t number, struct span body)
{
	struct recording *recording = reader->recording;
	const struct cursor c = cursor_over(body, reader->stream.swapped);
	if (!number || number >= FEATURE_COUNT) {
		/* An empty one ends the features of a pipe. */
		recording->unknown_features +=
			body.size && (!number || number > FEATURE_LAST_KNOWN);
	} else if (recording->has_feature[number]) {
		return;
	} else if (number == FEATURE_BUILD_ID) {
		perf_build_ids_read(recording, c);
	} else if (number == FEATURE_EVENT_DESC || number == FEATURE_GROUP_DESC) {
		struct buffer *kept =
			number == FEATURE_EVENT_DESC ? &reader->event_desc : &reader->group_desc;
		kept->size = 0;
		buffer_put_span(kept, body);
		reader->is_settled = false;
	} else if (number == FEATURE_TRACING_DATA) {
		recording->has_feature[number] =
			perf_tracing_read_names(body, &reader->tracepoint_names);
		if (recording->has_feature[number])
			buffer_put_span(&recording->features[number], body);
		else
			recording->unknown_features += body.size != 0;
	} else if (layouts[number]) {
		keep(recording, (enum perf_feature)number, c);
	}
}
