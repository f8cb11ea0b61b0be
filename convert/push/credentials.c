#include "convert/push/credentials.h"

#include <ctype.h>
#include <errno.h>

#include "libutil/os/io.h"
#include "libutil/parse.h"

#define PREFIX "KPROF_PUSH_"
#define MAX_SIZE (16 * KIB)

static struct error *load(const char *name, char **out)
{
	CLEANUP(freep) char *file_variable = must_format("%s_FILE", name);
	const char *value = getenv(name), *path = getenv(file_variable);
	CLEANUP(buffer_deinit) struct buffer bytes = { 0 };
	if (path && *path && value && *value)
		return error_advise(error_new("both %s and %s are set", name, file_variable),
				    "unset one");
	buffer_put_text(&bytes, value ? value : "");
	/* What was given as the path may be the secret itself. */
	CLEANUP(error_destroyp)
	struct error *err = path && *path ? io_read_file(path, MAX_SIZE, &bytes) : NULL;
	if (err)
		return error_from_errno(err->errnum ? err->errnum : EFBIG,
					"cannot read the file that %s names", file_variable);
	char *text = buffer_text(&bytes);
	text = parse_trim(text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0));
	if (path && *path && !*text)
		return error_new("the file that %s names is empty", file_variable);
	for (const char *at = text; *at; at++) {
		if (iscntrl((unsigned char)*at))
			return error_advise(
				error_new("%s holds a control character or a second line",
					  path && *path ? file_variable : name),
				"give the value alone");
	}
	*out = *text ? must_strdup(text) : NULL;
	return NULL;
}

struct error *credentials_load(struct credentials *credentials)
{
	*credentials = (struct credentials){ 0 };
	TRY(load(PREFIX "USER", &credentials->user));
	TRY(load(PREFIX "PASSWORD", &credentials->password));
	TRY(load(PREFIX "TOKEN", &credentials->token));
	TRY(load(PREFIX "TENANT", &credentials->tenant));
	if (!credentials->user != !credentials->password)
		return error_advise(
			error_new("only one of " PREFIX "USER and " PREFIX "PASSWORD is set"),
			"set both, or for a bearer token " PREFIX "TOKEN alone");
	if (credentials->user && credentials->token)
		return error_advise(error_new("both a password and a token are set"), "unset one");
	return NULL;
}

void credentials_deinit(struct credentials *credentials)
{
	free(credentials->user);
	free(credentials->password);
	free(credentials->token);
	free(credentials->tenant);
}

static void blot_out(char *text, const char *secret)
{
	for (char *at = text; secret && (at = strstr(at, secret)); at += strlen(secret))
		memset(at, '*', strlen(secret));
}

void credentials_redact(const struct credentials *credentials, char *text)
{
	blot_out(text, credentials->password);
	blot_out(text, credentials->token);
	/* In the header, the password is encoded. */
	for (char *at = text; credentials->password && (at = strstr(at, "Basic "));) {
		at += strlen("Basic ");
		memset(at, '*', strcspn(at, " \"'\r\n"));
	}
}
