#include "convert/model/service.h"

#define CONTAINER_ID_SIZE 64
#define SHORT_ID_SIZE 12
#define UNIT_SUFFIX ".service"

static struct service_name name_from(const char *text, size_t length)
{
	struct service_name name = { "" };
	memcpy(name.text, text, MIN(length, sizeof(name.text) - 1));
	return name;
}

/* As in docker-ID.scope, cri-containerd-ID.scope, or the bare ID under cgroupfs. */
static const char *find_container_id(const char *part)
{
	for (size_t length; *part; part += MAX(length, 1)) {
		length = strspn(part, "0123456789abcdef");
		if (length == CONTAINER_ID_SIZE)
			return part;
	}
	return NULL;
}

struct service_name service_of_cgroup(const char *path)
{
	CLEANUP(freep) char *copy = must_strdup(path);
	for (char *slash; (slash = strrchr(copy, '/')); *slash = '\0') {
		const char *part = slash + 1, *id = find_container_id(part);
		if (id)
			return name_from(id, SHORT_ID_SIZE);
		/* A user's manager holds that user's own units, and every window of a desktop. */
		if (starts_with(part, "user@"))
			break;
		/* Instances of a template, such as one for each connection, are one service. */
		if (ends_with(part, UNIT_SUFFIX))
			return name_from(
				part, MIN(strcspn(part, "@"), strlen(part) - strlen(UNIT_SUFFIX)));
	}
	return name_from("", 0);
}

struct service_name service_of_program(const char *comm)
{
	/* A thread whose name is not known is called after its number. */
	return name_from(comm, *comm == ':' ? 0 : strcspn(comm, "/"));
}
