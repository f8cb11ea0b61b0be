#include "libutil/os/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "libutil/os/log.h"
#include "libutil/parse.h"

static bool id_from_environment(const char *name, uint64_t *id)
{
	const char *text = getenv(name);
	return text && succeeded(parse_number(text, UINT32_MAX - 1, id));
}

bool owner_sudo_caller(uid_t *uid, gid_t *gid)
{
	uint64_t user, group;
	if (geteuid() != 0 || !id_from_environment("SUDO_UID", &user))
		return false;
	*uid = (uid_t)user;
	*gid = id_from_environment("SUDO_GID", &group) ? (gid_t)group : (gid_t)-1;
	return true;
}

void owner_give(int fd, const char *name)
{
	uid_t uid;
	gid_t gid;
	/* Some file systems have no owners to give; the file is still good. */
	if (owner_sudo_caller(&uid, &gid) &&
	    fchownat(fd, name, uid, gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
		log_detail("cannot give a file to user %u: %s", uid, strerror(errno));
}

bool owner_trusts(uid_t uid)
{
	uid_t caller;
	gid_t group;
	return geteuid() != 0 || uid == 0 || (owner_sudo_caller(&caller, &group) && uid == caller);
}
