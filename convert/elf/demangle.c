#include "convert/elf/demangle.h"

#include <ctype.h>

#include "libutil/buffer.h"

#define RUST_HASH_DIGITS 16

bool name_is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

/* Rust's older names are C++ names that end in a hash. Returns their length, or 0. */
static size_t old_rust_length(const char *name)
{
	for (const char *hash = name; starts_with(name, "_ZN") && (hash = strstr(hash, "17h"));) {
		hash += strlen("17h");
		if (strspn(hash, "0123456789abcdef") == RUST_HASH_DIGITS &&
		    hash[RUST_HASH_DIGITS] == 'E' && strchr(".@", hash[RUST_HASH_DIGITS + 1]))
			return (size_t)(hash - name) + RUST_HASH_DIGITS + 1;
	}
	return 0;
}

bool name_is_rust(const char *name)
{
	return starts_with(name, "_R") || old_rust_length(name);
}

/* An L before a name marks a static one; clang calls a lambda that only its file can see $_0. */
bool name_is_unique(const char *name)
{
	if (!starts_with(name, "_Z") || old_rust_length(name))
		return name_is_mangled(name);
	for (const char *mark = name; (mark = strchr(mark + 1, 'L'));) {
		if (isdigit((unsigned char)mark[1]))
			return false;
	}
	return !strstr(name, "_GLOBAL__N") && !strstr(name, "$_");
}

size_t name_stem_length(const char *name)
{
	if (!name_is_mangled(name))
		return strlen(name);
	const size_t rust = old_rust_length(name);
	return rust ? rust : strcspn(name, ".@");
}

const char *name_last_part(const char *name)
{
	const char *last = name;
	int depth = 0;
	for (const char *at = name; *at; at++) {
		if (!depth && at == last && starts_with(at, "operator"))
			break;
		depth += (strchr("<({", *at) != NULL) -
			 (strchr(">)}", *at) && !(*at == '>' && at > name && at[-1] == '-'));
		/* Rust writes type arguments as ::<T>. */
		if (!depth && starts_with(at, "::") && at[2] != '<')
			last = at + 2;
	}
	return last;
}

char *name_signature(const char *name)
{
	/* gcc makes this alias for calls that must not go through the PLT. */
	if (!name_is_mangled(name) && ends_with(name, ".localalias"))
		return must_strndup(name, strlen(name) - strlen(".localalias"));
	CLEANUP(freep) char *plain = name_demangle(name);
	CLEANUP(freep) char *parameters = name_parameters(name);
	return must_format("%s%s", plain, parameters ? parameters : "");
}

#ifdef HAVE_LIBIBERTY

#include <pthread.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include DEMANGLE_HEADER

/* libiberty works on the stack, and so by itself refuses names that are longer than this. */
#define SHORT_NAME (DEMANGLE_RECURSION_LIMIT / 2)
#define MAX_NAME (256 * KIB)
#define STACK_PER_BYTE KIB
/* A short name can stand for an exponentially long one. */
#define MAX_GROWTH 64
#define LEAST_LIMIT (64 * KIB)

struct demangling {
	const char *name;
	int options;
	size_t limit;
	struct buffer text;
	jmp_buf too_long;
	bool is_done;
};

static void append(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;
	if (demangling->text.size > demangling->limit)
		longjmp(demangling->too_long, 1);
	buffer_put(&demangling->text, piece, size);
}

static void *run_demangler(void *context)
{
	struct demangling *demangling = context;
	if (setjmp(demangling->too_long))
		return NULL;
	/* Rust's older names are valid C++ names too, so it goes first. */
	demangling->is_done =
		rust_demangle_callback(demangling->name, DMGL_NO_OPTS, append, demangling);
	if (!demangling->is_done) {
		demangling->text.size = 0;
		demangling->is_done = cplus_demangle_v3_callback(
			demangling->name, demangling->options, append, demangling);
	}
	return NULL;
}

static void run_on_large_stack(struct demangling *demangling, size_t length)
{
	pthread_attr_t attributes;
	pthread_t thread;
	demangling->options |= DMGL_NO_RECURSE_LIMIT;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 2 * MIB + length * STACK_PER_BYTE);
	const int errnum = pthread_create(&thread, &attributes, run_demangler, demangling);
	pthread_attr_destroy(&attributes);
	if (!errnum)
		pthread_join(thread, NULL);
}

/* Of the first `length` bytes, for the caller to free. NULL if they are no mangled name. */
static char *demangle(const char *name, size_t length, int options)
{
	CLEANUP(freep) char *bare = must_strndup(name, length);
	struct demangling demangling = { .name = bare,
					 .options = options,
					 .limit = LEAST_LIMIT + length * MAX_GROWTH };
	if (length <= SHORT_NAME)
		run_demangler(&demangling);
	else if (length <= MAX_NAME)
		run_on_large_stack(&demangling, length);
	if (demangling.is_done)
		return buffer_text(&demangling.text);
	buffer_deinit(&demangling.text);
	return NULL;
}

char *name_demangle(const char *name)
{
	const size_t length = strcspn(name, "@");
	CLEANUP(freep) char *plain =
		name_is_mangled(name) ? demangle(name, length, DMGL_NO_OPTS) : NULL;
	return plain ? must_format("%s%s", plain, name + length) : must_strdup(name);
}

char *name_parameters(const char *name)
{
	if (!starts_with(name, "_Z") || name_is_rust(name))
		return NULL;
	CLEANUP(freep) char *full =
		demangle(name, name_stem_length(name), DMGL_PARAMS | DMGL_RET_DROP);
	/* They are in the last brackets; only words such as const may follow. */
	const char *open = full ? strrchr(full, ')') : NULL;
	for (int depth = 0; open && open > full; open--) {
		depth += (*open == ')') - (*open == '(');
		if (!depth)
			return must_strdup(open);
	}
	return NULL;
}

#else

char *name_demangle(const char *name)
{
	return must_strdup(name);
}

char *name_parameters(const char *name)
{
	(void)name;
	return NULL;
}

#endif
