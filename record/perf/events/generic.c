#include "record/perf/events/generic.h"

#include <linux/hw_breakpoint.h>
#include <strings.h>
#include <sys/utsname.h>

#include "libutil/parse.h"
#include "libutil/perf/attr_name.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

static const char *const results[][SPELLINGS] = {
	{ "refs", "reference", "ops", "access" },
	{ "misses", "miss" },
};

/* Takes a word of the table, and the dash before a further one, off `*text`. -1 if none fits. */
static int take_word(const char **text, const char *const table[][SPELLINGS], size_t rows)
{
	for (size_t row = 0; row < rows; row++) {
		for (size_t i = 0; i < SPELLINGS && table[row][i]; i++) {
			const size_t length = strlen(table[row][i]);
			if (strncasecmp(*text, table[row][i], length) != 0)
				continue;
			const char *end = *text + length;
			if (!*end || (*end == '-' && end[1])) {
				*text = end + (*end == '-');
				return (int)row;
			}
		}
	}
	return -1;
}

static bool find_cache(const char *name, struct perf_event_attr *attr)
{
	const int cache = take_word(&name, cache_spellings, ARRAY_SIZE(cache_spellings));
	const int operation =
		take_word(&name, operation_spellings, ARRAY_SIZE(operation_spellings));
	const int result = take_word(&name, results, ARRAY_SIZE(results));
	if (cache < 0 || *name)
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = (uint32_t)(cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16);
	return true;
}

static bool find_raw(const char *name, struct perf_event_attr *attr)
{
	if (*name != 'r' && *name != 'R')
		return false;
	const char *digits = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
	const size_t count = strspn(digits, HEX_DIGITS);
	if (count == 0 || count > 16 || digits[count])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(digits, NULL, 16);
	return true;
}

bool generic_find(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		const struct named_event *event = &named_events[i];
		if (strcasecmp(name, event->name) == 0 ||
		    (event->synonym && strcasecmp(name, event->synonym) == 0)) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	}
	return find_cache(name, attr) || find_raw(name, attr);
}

bool generic_needs_pmu(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	       attr->type == PERF_TYPE_RAW;
}

bool generic_only_in_kernel(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		attr->config == SOFTWARE_CGROUP_SWITCHES);
}

void generic_names(struct event_names *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		const struct named_event *event = &named_events[i];
		event_names_add(names, must_strdup(event->name),
				event->type == PERF_TYPE_HARDWARE ? "hardware" : "software",
				event->synonym);
	}
	for (size_t cache = 0; cache < ARRAY_SIZE(cache_spellings); cache++) {
		for (size_t i = 0; i < ARRAY_SIZE(operation_spellings); i++) {
			const char *name = cache_spellings[cache][0];
			event_names_add(names,
					must_format("%s-%s", name, operation_spellings[i][0]),
					"cache", NULL);
			event_names_add(
				names, must_format("%s-%s-misses", name, operation_spellings[i][1]),
				"cache", NULL);
		}
	}
}

/* As in perf, plain digits are decimal; but nm and /proc print hex without 0x, padded with 0. */
static struct error *parse_address(char *text, uint64_t *address)
{
	const bool is_hex = *text == '0' || text[strspn(text, "0123456789")];
	char *rest = text;
	if (is_hex ? parse_hex_field(&rest, address) && !*rest :
		     succeeded(parse_number(text, UINT64_MAX, address)))
		return NULL;
	return error_advise(error_new("'%s' is not an address", text),
			    "write a breakpoint as mem:ADDR[/LEN][:rwx], such as mem:0x404028/8:w");
}

/* x86 wants the size of the kernel's long, whatever ours is; arm64 wants one instruction. */
static uint64_t code_breakpoint_length(void)
{
	struct utsname system = { 0 };
	uname(&system);
	if (strcmp(system.machine, "x86_64") == 0)
		return HW_BREAKPOINT_LEN_8;
	return starts_with(system.machine, "aarch64") ? HW_BREAKPOINT_LEN_4 : sizeof(long);
}

struct error *generic_breakpoint(char *place, const char *access, struct perf_event_attr *attr)
{
	uint64_t address = 0;
	TRY(parse_address(parse_trim(strsep(&place, "/")), &address));
	const uint32_t type = (strpbrk(access, "rR") ? HW_BREAKPOINT_R : 0) |
			      (strpbrk(access, "wW") ? HW_BREAKPOINT_W : 0) |
			      (strpbrk(access, "xX") ? HW_BREAKPOINT_X : 0);
	if ((type & HW_BREAKPOINT_X) && type != HW_BREAKPOINT_X)
		return error_advise(error_new("a breakpoint watches code or data, not both"),
				    "give one event with :x and another with :r, :w or :rw");
	uint64_t length = type == HW_BREAKPOINT_X ? code_breakpoint_length() : HW_BREAKPOINT_LEN_4;
	if (place)
		TRY(error_prefix(parse_number(place, UINT32_MAX, &length), "length"));
	if (length == 0)
		return error_new("a breakpoint's length must be at least 1");
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_type = type ? type : HW_BREAKPOINT_RW;
	attr->bp_addr = address;
	attr->bp_len = length;
	return NULL;
}
