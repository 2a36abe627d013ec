#pragma once

#include "target/process.h"

/* Whether the thread is about to exec a program that gains privileges, as a set-user-id one does,
 * and the kernel would withhold them for as long as this process traces it. */
bool exec_would_lose_privileges(const struct process *process, pid_t tid,
                                const struct syscall *call);
