/* Seccomp filters. */
#pragma once

#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

/* Answers the listed system calls with one SECCOMP_RET_ action, and the rest with another. */
void filter_install(const unsigned *calls, size_t count, unsigned listed, unsigned otherwise);
