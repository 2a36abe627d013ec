/* Parameters have the names that Valgrind's suppressions know them by. */
#include "syscalls.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <time.h>

/* clang-format off */
#define V(name) {#name, WAY_NONE, EXTENT_FIXED, 0, 0}
#define PATH(name) {#name, WAY_IN, EXTENT_STRING, 0, 0}
#define IN(name, type) {#name, WAY_IN, EXTENT_FIXED, 0, sizeof(type)}
#define OUT(name, type) {#name, WAY_OUT, EXTENT_FIXED, 0, sizeof(type)}
#define IN_N(name, count) {#name, WAY_IN, EXTENT_COUNTED, count, 1}
#define LOOSE_N(name, count) {#name, WAY_LOOSE, EXTENT_COUNTED, count, 1}
#define OUT_N(name, count, type) {#name, WAY_OUT, EXTENT_COUNTED, count, sizeof(type)}
#define GOT(name, count, unit) {#name, WAY_OUT, EXTENT_RESULT, count, unit}
#define IN_AS(name, extent, argument) {#name, WAY_IN, EXTENT_##extent, argument, 1}
#define OUT_AS(name, extent, argument) {#name, WAY_OUT, EXTENT_##extent, argument, 1}

/* With no name these are not checked. They are made defined, even if they are no addresses for that
 * request, which can only hide a fault. */
#define SPECIAL(extent) {NULL, WAY_OUT, EXTENT_##extent, 0, 1}
#define MAY_GET(type) {NULL, WAY_OUT, EXTENT_FIXED, 0, sizeof(type)}
/* clang-format on */

const struct system_call system_calls[] = {
    {"brk", {V(end_data_segment)}},
    {"vfork", {{0}}},
    {"clone", {{0}, {0}, MAY_GET(int)}},
    {"read", {V(fd), GOT(buf, 2, 1), V(count)}},
    {"write", {V(fd), IN_N(buf, 2), V(count)}},
    {"pread64", {V(fd), GOT(buf, 2, 1), V(count), V(offset)}},
    {"pwrite64", {V(fd), IN_N(buf, 2), V(count), V(offset)}},
    {"readv", {V(fd), OUT_AS(vector, VECTOR, 2), V(count)}},
    {"preadv", {V(fd), OUT_AS(vector, VECTOR, 2), V(count), V(offset)}},
    {"preadv2", {V(fd), OUT_AS(vector, VECTOR, 2), V(count), V(offset)}},
    {"writev", {V(fd), IN_AS(vector, VECTOR, 2), V(count)}},
    {"pwritev", {V(fd), IN_AS(vector, VECTOR, 2), V(count), V(offset)}},
    {"pwritev2", {V(fd), IN_AS(vector, VECTOR, 2), V(count), V(offset)}},
    {"process_vm_readv", {V(pid), OUT_AS(lvec, VECTOR, 2), V(liovcnt)}},
    {"open", {PATH(filename), V(flags)}},
    {"openat", {V(dfd), PATH(filename), V(flags)}},
    {"creat", {PATH(pathname), V(mode)}},
    {"close", {V(fd)}},
    {"lseek", {V(fd), V(offset), V(whence)}},
    {"dup", {V(oldfd)}},
    {"dup2", {V(oldfd), V(newfd)}},
    {"dup3", {V(oldfd), V(newfd), V(flags)}},
    {"pipe", {OUT(filedes, int[2])}},
    {"pipe2", {OUT(filedes, int[2]), V(flags)}},
    {"ioctl", {V(fd), V(request), SPECIAL(IOCTL)}},
    {"fcntl", {V(fd), V(cmd), SPECIAL(FCNTL)}},
    {"ftruncate", {V(fd), V(length)}},
    {"truncate", {PATH(path), V(length)}},
    {"stat", {PATH(file_name), OUT(buf, struct stat)}},
    {"lstat", {PATH(file_name), OUT(buf, struct stat)}},
    {"fstat", {V(fd), OUT(buf, struct stat)}},
    {"newfstatat", {V(dfd), PATH(file_name), OUT(buf, struct stat)}},
    {"statx", {V(dirfd), PATH(filename), V(flags), V(mask), OUT(statxbuf, struct statx)}},
    {"statfs", {PATH(path), OUT(buf, struct statfs)}},
    {"fstatfs", {V(fd), OUT(buf, struct statfs)}},
    {"access", {PATH(pathname), V(mode)}},
    {"faccessat", {V(dfd), PATH(pathname), V(mode)}},
    {"faccessat2", {V(dfd), PATH(pathname), V(mode)}},
    {"readlink", {PATH(path), GOT(buf, 2, 1), V(bufsiz)}},
    {"readlinkat", {V(dfd), PATH(path), GOT(buf, 3, 1), V(bufsiz)}},
    {"getcwd", {GOT(buf, 1, 1), V(size)}},
    {"getdents", {V(fd), GOT(dirp, 2, 1), V(count)}},
    {"getdents64", {V(fd), GOT(dirp, 2, 1), V(count)}},
    {"chdir", {PATH(path)}},
    {"mkdir", {PATH(pathname), V(mode)}},
    {"mkdirat", {V(dfd), PATH(pathname), V(mode)}},
    {"rmdir", {PATH(pathname)}},
    {"unlink", {PATH(pathname)}},
    {"unlinkat", {V(dfd), PATH(pathname)}},
    {"rename", {PATH(oldpath), PATH(newpath)}},
    {"renameat", {V(olddfd), PATH(oldpath), V(newdfd), PATH(newpath)}},
    {"chmod", {PATH(path), V(mode)}},
    {"fchmod", {V(fd), V(mode)}},
    {"fchmodat", {V(dfd), PATH(path), V(mode)}},
    {"umask", {V(mask)}},
    {"getxattr", {PATH(path), PATH(name), GOT(value, 3, 1), V(size)}},
    {"lgetxattr", {PATH(path), PATH(name), GOT(value, 3, 1), V(size)}},
    {"fgetxattr", {V(fd), PATH(name), GOT(value, 3, 1), V(size)}},
    {"listxattr", {PATH(path), GOT(list, 2, 1), V(size)}},
    {"llistxattr", {PATH(path), GOT(list, 2, 1), V(size)}},
    {"flistxattr", {V(fd), GOT(list, 2, 1), V(size)}},
    {"name_to_handle_at", {V(dfd), PATH(name), {0}, OUT(mnt_id, int)}},
    {"sendfile", {V(out_fd), V(in_fd), OUT(offset, off_t), V(count)}},
    {"poll", {OUT_AS(ufds, POLLED, 1), V(nfds), V(timeout)}},
    {"ppoll", {OUT_AS(ufds, POLLED, 1), V(nfds), IN(tsp, struct timespec)}},
    {"select",
     {V(n), OUT_AS(readfds, BITS, 0), OUT_AS(writefds, BITS, 0), OUT_AS(exceptfds, BITS, 0),
      IN(timeout, struct timeval)}},
    {"pselect6",
     {V(n), OUT_AS(readfds, BITS, 0), OUT_AS(writefds, BITS, 0), OUT_AS(exceptfds, BITS, 0),
      IN(timeout, struct timespec)}},
    {"epoll_ctl", {V(epfd), V(op), V(fd)}},
    {"epoll_wait", {V(epfd), GOT(events, 2, sizeof(struct epoll_event)), V(maxevents), V(timeout)}},
    {"epoll_pwait",
     {V(epfd), GOT(events, 2, sizeof(struct epoll_event)), V(maxevents), V(timeout)}},
    {"epoll_pwait2", {V(epfd), GOT(events, 2, sizeof(struct epoll_event)), V(maxevents)}},
    {"io_setup", {V(nr_events), OUT(ctxp, aio_context_t)}},
    {"io_submit", {V(ctx_id), V(nr), SPECIAL(REQUESTS)}},
    {"io_getevents", {V(ctx_id), V(min_nr), V(nr), GOT(events, 2, sizeof(struct io_event))}},
    {"io_pgetevents", {V(ctx_id), V(min_nr), V(nr), GOT(events, 2, sizeof(struct io_event))}},
    {"io_uring_setup", {V(entries), OUT(params, struct io_uring_params)}},
    {"socket", {V(domain), V(type), V(protocol)}},
    {"socketpair", {V(d), V(type), V(protocol), OUT(sv, int[2])}},
    {"bind", {V(sockfd), LOOSE_N(my_addr, 2), V(addrlen)}},
    {"connect", {V(sockfd), LOOSE_N(serv_addr, 2), V(addrlen)}},
    {"listen", {V(s), V(backlog)}},
    {"accept", {V(s), OUT_AS(addr, LENGTH_AT, 2), IN(addrlen, socklen_t)}},
    {"accept4", {V(s), OUT_AS(addr, LENGTH_AT, 2), IN(addrlen, socklen_t), V(flags)}},
    {"getsockname", {V(s), OUT_AS(name, LENGTH_AT, 2), IN(namelen, socklen_t)}},
    {"getpeername", {V(s), OUT_AS(name, LENGTH_AT, 2), IN(namelen, socklen_t)}},
    {"getsockopt",
     {V(s), V(level), V(optname), OUT_AS(optval, LENGTH_AT, 4), IN(optlen, socklen_t)}},
    {"setsockopt", {V(s), V(level), V(optname), LOOSE_N(optval, 4), V(optlen)}},
    {"sendto", {V(s), IN_N(msg, 2), V(len), V(flags)}},
    {"recvfrom", {V(s), GOT(buf, 2, 1), V(len), V(flags), OUT_AS(from, LENGTH_AT, 5)}},
    {"sendmsg", {V(s), IN_AS(msg, MESSAGE, 0), V(flags)}},
    {"recvmsg", {V(s), OUT_AS(msg, MESSAGE, 0), V(flags)}},
    {"sendmmsg", {V(s), IN_AS(mmsg, MESSAGES, 2), V(vlen), V(flags)}},
    {"recvmmsg", {V(s), OUT_AS(mmsg, MESSAGES, 2), V(vlen), V(flags)}},
    {"mmap", {V(start), V(length), V(prot), V(flags)}},
    {"munmap", {V(start), V(length)}},
    {"mprotect", {V(addr), V(len), V(prot)}},
    {"mincore", {V(start), V(length), OUT_AS(vec, PAGES, 1)}},
    {"get_mempolicy", {OUT(policy, int), OUT_AS(nodemask, BITS, 2)}},
    {"exit", {V(status)}},
    {"exit_group", {V(status)}},
    {"execve", {PATH(filename), IN_AS(argv, STRINGS, 0), IN_AS(envp, STRINGS, 0)}},
    {"clone3", {SPECIAL(CLONE3)}},
    {"wait4", {V(pid), OUT(status, int), V(options), OUT(rusage, struct rusage)}},
    {"waitid", {V(which), V(pid), OUT(infop, siginfo_t), V(options), OUT(ru, struct rusage)}},
    {"kill", {V(pid), V(signal)}},
    {"alarm", {V(seconds)}},
    {"prctl", {V(option), MAY_GET(char[16])}},
    {"arch_prctl", {V(option), MAY_GET(uint64_t)}},
    {"ptrace", {V(request), V(pid), {0}, MAY_GET(uint64_t)}},
    {"uname", {OUT(buf, struct utsname)}},
    {"sysinfo", {OUT(info, struct sysinfo)}},
    {"times", {OUT(buf, struct tms)}},
    {"getrusage", {V(who), OUT(usage, struct rusage)}},
    {"getrlimit", {V(resource), OUT(rlim, struct rlimit)}},
    {"setrlimit", {V(resource), IN(rlim, struct rlimit)}},
    {"prlimit64", {V(pid), V(resource), IN(new_rlim, struct rlimit), OUT(old_rlim, struct rlimit)}},
    {"getrandom", {GOT(buf, 1, 1), V(count), V(flags)}},
    {"getgroups", {V(size), GOT(list, 0, sizeof(gid_t))}},
    {"getresuid", {OUT(ruid, uid_t), OUT(euid, uid_t), OUT(suid, uid_t)}},
    {"getresgid", {OUT(rgid, gid_t), OUT(egid, gid_t), OUT(sgid, gid_t)}},
    {"capget", {{0}, MAY_GET(uint32_t[6])}},
    {"getcpu", {OUT(cpu, unsigned), OUT(node, unsigned)}},
    {"sched_getaffinity", {V(pid), V(len), GOT(mask, 1, 1)}},
    {"sched_getparam", {V(pid), OUT(p, int)}},
    {"sched_getattr", {V(pid), OUT_N(attr, 2, char)}},
    {"sched_rr_get_interval", {V(pid), OUT(tp, struct timespec)}},
    {"get_robust_list", {V(pid), OUT(head_ptr, size_t), OUT(len_ptr, size_t)}},
    {"syslog", {V(type), GOT(bufp, 2, 1)}},
    {"time", {OUT(t, time_t)}},
    {"gettimeofday", {OUT(tv, struct timeval), OUT(tz, struct timezone)}},
    {"clock_gettime", {V(clk_id), OUT(tp, struct timespec)}},
    {"clock_getres", {V(clk_id), OUT(res, struct timespec)}},
    {"adjtimex", {OUT(buf, struct timex)}},
    {"clock_adjtime", {V(id), OUT(buf, struct timex)}},
    {"nanosleep", {IN(req, struct timespec), OUT(rem, struct timespec)}},
    {"clock_nanosleep",
     {V(clkid), V(flags), IN(rqtp, struct timespec), OUT(rmtp, struct timespec)}},
    {"getitimer", {V(which), OUT(value, struct itimerval)}},
    {"setitimer", {V(which), IN(value, struct itimerval), OUT(ovalue, struct itimerval)}},
    {"timer_create", {V(clockid), {0}, OUT(timerid, int)}},
    {"timer_gettime", {V(timerid), OUT(value, struct itimerspec)}},
    {"timer_settime",
     {V(timerid), V(flags), IN(value, struct itimerspec), OUT(ovalue, struct itimerspec)}},
    {"timerfd_gettime", {V(fd), OUT(otmr, struct itimerspec)}},
    {"timerfd_settime",
     {V(fd), V(flags), IN(new_value, struct itimerspec), OUT(old_value, struct itimerspec)}},
    {"rt_sigaction", {V(signum), IN(act, uint64_t[2]), OUT(oldact, uint64_t[4])}},
    {"rt_sigprocmask", {{0}, IN_N(set, 3), OUT_N(oldset, 3, char)}},
    {"rt_sigpending", {OUT_N(set, 1, char)}},
    {"rt_sigtimedwait", {IN_N(set, 3), OUT(info, siginfo_t), IN(timeout, struct timespec)}},
    {"sigaltstack", {{0}, OUT(oss, stack_t)}},
    {"mq_timedsend", {V(mqdes), IN_N(msg_ptr, 2), V(msg_len)}},
    {"mq_timedreceive", {V(mqdes), GOT(msg_ptr, 2, 1), V(msg_len), OUT(msg_prio, unsigned)}},
    {"mq_getsetattr", {V(mqdes), {0}, OUT(omqstat, struct mq_attr)}},
    {"msgrcv", {V(msqid), SPECIAL(QUEUED), V(msgsz)}},
    {"msgctl", {V(msqid), V(cmd), MAY_GET(struct msqid_ds)}},
    {"shmctl", {V(shmid), V(cmd), MAY_GET(struct shmid_ds)}},
    {"semctl", {V(semid), {0}, V(cmd), MAY_GET(struct semid_ds)}},
    {0},
};
