#include "adapt/components.h"

#include <perch/tool.h>
#include <stdio.h>
#include <unistd.h>

static const char *const families[COMPONENTS + 1] = {
    [COMPONENT_DISK] = "open openat openat2 creat pread pwrite preadv pwritev preadv2 pwritev2 "
                       "fsync fdatasync sync syncfs sync_file_range msync fallocate "
                       "posix_fallocate truncate ftruncate flock lockf fcntl lseek stat lstat "
                       "fstat fstatat newfstatat statx access faccessat readlink readlinkat "
                       "getdents unlink unlinkat rename renameat renameat2 link linkat mkdir "
                       "mkdirat rmdir readahead fadvise posix_fadvise copy_file_range io_submit "
                       "io_getevents io_pgetevents io_uring_enter",
    [COMPONENT_NETWORK] = "socket connect accept accept4 bind listen shutdown send sendto sendmsg "
                          "sendmmsg recv recvfrom recvmsg recvmmsg sendfile getsockopt setsockopt "
                          "poll ppoll select pselect pselect6 epoll_wait epoll_pwait epoll_pwait2 "
                          "epoll_ctl",
    [COMPONENT_SCHEDULER] = "futex futex_waitv lll_lock_wait lll_lock_wake semop semtimedop "
                            "sched_yield nanosleep clock_nanosleep pause sigsuspend rt_sigsuspend "
                            "sigtimedwait rt_sigtimedwait wait4 waitid clone clone3 fork vfork",
    [COMPONENT_MEMORY] = "mmap munmap mremap mprotect madvise brk mlock munlock",
    [COMPONENT_BY_DESCRIPTOR] = "read write readv writev splice",
};

static bool has_word(const char *words, const char *word, size_t size)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        if (length == size && !memcmp(words, word, size))
            return true;
        words += length + (words[length] != 0);
    }
    return false;
}

static const char *after(const char *text, const char *prefix)
{
    text += strspn(text, "_");
    return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

static size_t before(const char *text, size_t size, const char *suffix)
{
    size_t length = strlen(suffix);
    return size > length && !memcmp(text + size - length, suffix, length) ? size - length : size;
}

/* glibc has names such as __GI___libc_pread64 and __open64_nocancel. */
enum component component_of_call(const char *name)
{
    name = after(after(name, "GI_"), "libc_");
    size_t size = before(name, before(name, strlen(name), "_nocancel"), "64");
    for (enum component component = COMPONENT_DISK; component <= COMPONENTS; component++)
        if (has_word(families[component], name, size))
            return component;
    return COMPONENT_NONE;
}

enum component component_of_number(uint64_t number)
{
    static uint8_t known[SYSCALL_NUMBERS]; /* plus one */
    const char *name = number < SYSCALL_NUMBERS ? perch_syscall_name(number) : NULL;
    if (name && !known[number])
        known[number] = (uint8_t)(component_of_call(name) + 1);
    return name ? known[number] - 1U : COMPONENT_NONE;
}

/* It reads the link and does not follow it: the file system behind it may hang. */
enum component component_of_descriptor(const struct process *process, uint64_t descriptor)
{
    char path[32];
    char target[16] = "";
    snprintf(path, sizeof path, "fd/%u", (unsigned)descriptor);
    if (readlinkat(process->directory, path, target, sizeof target - 1) < 0 ||
        after(target, "/dev/") != target)
        return COMPONENT_NONE;
    if (target[0] == '/')
        return COMPONENT_DISK;
    return after(target, "socket:") != target ? COMPONENT_NETWORK : COMPONENT_SCHEDULER;
}
