/*
 * service: what a process is a part of, as its cgroup tells: a container or a systemd unit.
 */
#ifndef CONVERT_MODEL_SERVICE_H
#define CONVERT_MODEL_SERVICE_H

#include "libutil/base.h"

/* It is padded with zeros. */
struct service_name {
	char text[64];
};

/* Empty if the path names neither, as that of a login session does. */
struct service_name service_of_cgroup(const char *path);
/* For a process that is in neither. Kernel threads such as kworker/0:1 lose their numbers. */
struct service_name service_of_program(const char *comm);

#endif
