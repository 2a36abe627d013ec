#include "arch/x86_64/x86_64.h"

#include <sys/syscall.h>

/* Newer than some of the headers that perch builds with. */
enum {
    SYS_URETPROBE = 335,
    SYS_UPROBE = 336,
    SYS_MAP_SHADOW_STACK = 453
};

const uint8_t x64_syscall_kinds[SYSCALL_NUMBERS] = {
    [SYS_futex] = SYSCALL_ROUTINE,
    [SYS_poll] = SYSCALL_ROUTINE,
    [SYS_ppoll] = SYSCALL_ROUTINE,
    [SYS_select] = SYSCALL_ROUTINE,
    [SYS_pselect6] = SYSCALL_ROUTINE,
    [SYS_nanosleep] = SYSCALL_ROUTINE,
    [SYS_clock_nanosleep] = SYSCALL_ROUTINE,
    [SYS_restart_syscall] = SYSCALL_ROUTINE,
    [SYS_sched_yield] = SYSCALL_ROUTINE,
    [SYS_clock_gettime] = SYSCALL_ROUTINE,
    [SYS_lseek] = SYSCALL_ROUTINE,
    [SYS_pwrite64] = SYSCALL_ROUTINE,
    [SYS_fsync] = SYSCALL_ROUTINE,
    [SYS_fdatasync] = SYSCALL_ROUTINE,

    [SYS_epoll_wait] = SYSCALL_EPOLL,
    [SYS_epoll_pwait] = SYSCALL_EPOLL,
    [SYS_epoll_pwait2] = SYSCALL_WAIT,
    [SYS_rt_sigtimedwait] = SYSCALL_WAIT,
    [SYS_semop] = SYSCALL_WAIT,
    [SYS_semtimedop] = SYSCALL_WAIT,
    [SYS_io_getevents] = SYSCALL_WAIT,
    [SYS_io_pgetevents] = SYSCALL_WAIT,
    [SYS_io_uring_enter] = SYSCALL_WAIT,
    [SYS_accept] = SYSCALL_WAIT,
    [SYS_accept4] = SYSCALL_WAIT,
    [SYS_connect] = SYSCALL_WAIT,
    [SYS_read] = SYSCALL_READ,
    [SYS_pread64] = SYSCALL_READ,
    [SYS_readv] = SYSCALL_READV,
    [SYS_preadv] = SYSCALL_READV,
    [SYS_preadv2] = SYSCALL_READV,
    [SYS_getrandom] = SYSCALL_RANDOM,
    [SYS_recvfrom] = SYSCALL_RECV,
    [SYS_recvmsg] = SYSCALL_RECVMSG,

    [SYS_write] = SYSCALL_WRITE,
    [SYS_sendto] = SYSCALL_WRITE,
    [SYS_writev] = SYSCALL_WRITEV,
    [SYS_sendmsg] = SYSCALL_SENDMSG,
    [SYS_pwritev2] = SYSCALL_BATCH,
    [SYS_sendmmsg] = SYSCALL_BATCH,
    [SYS_recvmmsg] = SYSCALL_BATCH,
    [SYS_sendfile] = SYSCALL_SENDFILE,
    [SYS_splice] = SYSCALL_BATCH,

    [SYS_mmap] = SYSCALL_MMAP,
    [SYS_mprotect] = SYSCALL_MPROTECT,
    [SYS_pkey_mprotect] = SYSCALL_MPROTECT,
    [SYS_mremap] = SYSCALL_MREMAP,
    [SYS_munmap] = SYSCALL_UNMAP,
    [SYS_madvise] = SYSCALL_UNMAP,
    [SYS_remap_file_pages] = SYSCALL_UNMAP,
    [SYS_shmat] = SYSCALL_SHMAT,

    /* A child would inherit the PC and the GS base. */
    [SYS_clone] = SYSCALL_NATIVE,
    [SYS_clone3] = SYSCALL_NATIVE,
    [SYS_fork] = SYSCALL_NATIVE,
    [SYS_vfork] = SYSCALL_NATIVE,
    /* These end the path, which must be collected first. */
    [SYS_execve] = SYSCALL_NATIVE,
    [SYS_execveat] = SYSCALL_NATIVE,
    [SYS_exit] = SYSCALL_NATIVE,
    [SYS_exit_group] = SYSCALL_NATIVE,
    /* The thread may ask for another tracer. */
    [SYS_ptrace] = SYSCALL_NATIVE,
    /* These see or set the registers. */
    [SYS_arch_prctl] = SYSCALL_NATIVE,
    [SYS_URETPROBE] = SYSCALL_NATIVE,
    [SYS_UPROBE] = SYSCALL_NATIVE,
    [SYS_MAP_SHADOW_STACK] = SYSCALL_NATIVE,
    [SYS_rt_sigreturn] = SYSCALL_SIGRETURN,
    [SYS_seccomp] = SYSCALL_POLICY,
    [SYS_prctl] = SYSCALL_POLICY,
    [SYS_mlockall] = SYSCALL_LIMIT,
    [SYS_setrlimit] = SYSCALL_LIMIT,
    [SYS_prlimit64] = SYSCALL_LIMIT,
};
