/*
 * owner: whom our files belong to. Under sudo that is the user who called it.
 */
#ifndef LIBUTIL_OS_OWNER_H
#define LIBUTIL_OS_OWNER_H

#include <sys/types.h>

#include "libutil/base.h"

/* True if we are root through sudo; then gives the caller's ids. */
bool owner_sudo_caller(uid_t *uid, gid_t *gid);

/* Hands something that we just created to the caller of sudo. An empty `name` means `fd` itself. */
void owner_give(int fd, const char *name);

/* False if we are root and a symlink of this user could aim us at a file of their choosing. */
bool owner_trusts(uid_t uid);

#endif
