/* Whether a thread may make a system call of perch's. One that its filter forbids could kill it. */
#pragma once

#include "target/process.h"

#include <linux/filter.h>

typedef VEC(struct sock_filter) seccomp_filter;

struct seccomp {
    VEC(seccomp_filter) filters;
    bool is_unknown; /* there is a policy, and it cannot be read */
};

/* The thread is stopped under ptrace. Reading filters takes CAP_SYS_ADMIN. */
void seccomp_read(const struct process *process, pid_t tid, struct seccomp *out);
void seccomp_free(struct seccomp *seccomp);

/* What seccomp_read will find, as far as can be told without stopping the thread. */
enum seccomp_outlook {
    SECCOMP_HARMLESS,
    SECCOMP_READABLE,
    SECCOMP_UNREADABLE,
};

enum seccomp_outlook seccomp_outlook(const struct process *process,
                                     const struct thread_status *status);

/* A filter that looks at where a call comes from allows none: the cache moves them all. */
bool seccomp_allows(const struct seccomp *seccomp, const struct syscall *call);

/* Whether the call, if it succeeds, restricts later ones. */
bool seccomp_is_installed_by(const struct syscall *call);
