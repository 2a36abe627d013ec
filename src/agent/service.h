/* A service is whichever processes fit a description at the time. */
#pragma once

#include "target/process.h"

enum service_kind {
    SERVICE_EXECUTABLE,
    SERVICE_PID_FILE,
    SERVICE_CGROUP,
};

struct service {
    enum service_kind kind;
    char *name; /* fit for a file's name */
    char *path;
};

/* The text is a path, or NAME=PATH. */
MUST_USE struct error *service_parse(enum service_kind kind, const char *text, struct service *out);
void service_free(struct service *service);

/* Adds its processes, but for those that descend from another of them, or from the caller. */
void service_find(const struct service *service, tid_list *out);
