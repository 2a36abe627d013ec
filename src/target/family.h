/* Some processes and their descendants. A member stays one when its parent has gone. */
#pragma once

#include "base/map.h"
#include "target/process.h"

/* All zero is empty. */
struct family {
    struct map members;   /* pid to the time at which it started, plus one */
    struct map examined;  /* pid to the inode of its folder, which changes if the pid is reused */
    pid_t outsider;       /* never a member, and nor is the calling process */
    bool outsider_adopts; /* the children that it gains from now on are members */
};

void family_add(struct family *family, pid_t pid);

/* Adds and lists the descendants that are new, each after its parent. */
void family_find_new(struct family *family, tid_list *out);

void family_free(struct family *family);
