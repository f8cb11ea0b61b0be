#include "convert/elf/demangle.h"

#include "libutil/buffer.h"

bool name_is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

#ifdef HAVE_LIBIBERTY

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include DEMANGLE_HEADER

/* A short name can stand for an exponentially long one. */
#define MAX_DEMANGLED (64 * KIB)

struct demangling {
	struct buffer text;
	jmp_buf too_long;
};

static void append(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;
	if (demangling->text.size > MAX_DEMANGLED)
		longjmp(demangling->too_long, 1);
	buffer_put(&demangling->text, piece, size);
}

static bool demangle_into(struct demangling *demangling, const char *name)
{
	if (setjmp(demangling->too_long))
		return false;
	/* Rust's older names are valid C++ names too, so it goes first. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, demangling))
		return true;
	demangling->text.size = 0;
	return cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, demangling);
}

char *name_demangle(const char *name)
{
	if (!name_is_mangled(name))
		return must_strdup(name);
	const char *suffix = name + strcspn(name, "@");
	CLEANUP(freep) char *bare = must_strndup(name, (size_t)(suffix - name));
	struct demangling demangling = { 0 };
	char *result = demangle_into(&demangling, bare) ?
			       must_format("%s%s", buffer_text(&demangling.text), suffix) :
			       must_strdup(name);
	buffer_deinit(&demangling.text);
	return result;
}

#else

char *name_demangle(const char *name)
{
	return must_strdup(name);
}

#endif
