/*
 * credentials: who we are to the server. Each part comes from KPROF_PUSH_NAME in the environment,
 * or from the file that KPROF_PUSH_NAME_FILE names. No error or message quotes one.
 */
#ifndef CONVERT_PUSH_CREDENTIALS_H
#define CONVERT_PUSH_CREDENTIALS_H

#include "libutil/error.h"

/* Any may be NULL. */
struct credentials {
	char *user, *password;
	char *token;
	char *tenant;
};

/* Call credentials_deinit() whatever the result. */
MUST_CHECK struct error *credentials_load(struct credentials *credentials);
void credentials_deinit(struct credentials *credentials);

/* Blots the secrets out of what a server said, which may quote the request. */
void credentials_redact(const struct credentials *credentials, char *text);

#endif
