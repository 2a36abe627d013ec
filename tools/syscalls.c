/* A line for each system call, or a table of them at the end. */
#include "common.h"

#include <fnmatch.h>

enum {
    BEFORE,
    AFTER,
    ARGUMENTS = 6,
    PATHS = 2,
    LONGEST_PATH = 256,
    NUMBERS = 1024, /* all higher ones share the last entry of each table */
    LAST_ERROR = 4095,
};

/* A letter for each argument: int, long, hex, octal or path. Other calls show six in hex. */
static const struct {
    const char *letters;
    const char *names;
} signatures[] = {
    {"", " fork vfork getpid getppid gettid getuid geteuid getgid getegid pause sched_yield "
         "rt_sigreturn setsid sync "},
    {"i", " close dup exit exit_group fchdir fsync fdatasync epoll_create1 "},
    {"ii", " dup2 kill tkill listen shutdown flock "},
    {"iii", " dup3 socket tgkill "},
    {"iix", " fcntl "},
    {"iiix", " epoll_ctl "},
    {"il", " ftruncate "},
    {"ili", " lseek "},
    {"ix", " fstat fstatfs clock_gettime "},
    {"ixi", " bind connect readv writev "},
    {"ixl", " read write getdents64 "},
    {"ixll", " pread64 pwrite64 "},
    {"ixx", " ioctl accept sendmsg recvmsg getsockname getpeername "},
    {"ixxx", " accept4 wait4 clock_nanosleep "},
    {"ixxl", " rt_sigaction rt_sigprocmask "},
    {"ixii", " epoll_wait "},
    {"ixlxxx", " sendto recvfrom "},
    {"ipo", " mkdirat fchmodat faccessat "},
    {"ipx", " unlinkat "},
    {"ipxl", " readlinkat openat2 "},
    {"ipxo", " openat "},
    {"ipxx", " newfstatat faccessat2 utimensat "},
    {"ipxxx", " statx execveat "},
    {"ipip", " renameat "},
    {"ipipx", " renameat2 linkat "},
    {"p", " chdir chroot rmdir unlink "},
    {"po", " access chmod creat mkdir "},
    {"pl", " truncate "},
    {"pp", " link rename symlink "},
    {"pip", " symlinkat "},
    {"px", " stat lstat statfs "},
    {"pxl", " readlink "},
    {"pxo", " open "},
    {"pxx", " execve "},
    {"x", " brk pipe set_tid_address uname "},
    {"xl", " munmap getcwd set_robust_list clone3 "},
    {"xli", " poll madvise "},
    {"xlx", " mprotect getrandom "},
    {"xlxxil", " mmap "},
    {"xx", " nanosleep pipe2 sigaltstack arch_prctl "},
};

/* What the handlers are to do about a call; it is in shared memory. */
struct order {
    bool is_wanted;
    uint8_t paths; /* a bit for each argument to copy */
};

/* The record of either kind. It ends after what is of use. */
struct call {
    uint64_t number;
    uint64_t time;
    uint64_t values[ARGUMENTS]; /* or the result */
    char paths[PATHS][LONGEST_PATH];
};

struct thread {
    int64_t tid;
    bool is_in_call;
    struct call call;
};

struct total {
    uint64_t number;
    uint64_t calls;
    uint64_t errors;
    uint64_t time;
};

static struct table threads;
static struct table totals;
static const char *letters[NUMBERS];
static bool only_summary;

PERCH_HANDLER static size_t index_of(uint64_t number)
{
    return number < NUMBERS ? number : NUMBERS - 1;
}

PERCH_HANDLER static struct order order_for(const struct perch_state *state, uint64_t number)
{
    return ((const struct order *)perch_shared(state))[index_of(number)];
}

PERCH_HANDLER static void before(struct perch_state *state)
{
    struct call call;
    call.number = perch_get(state, PERCH_SYSCALL_NUMBER);
    struct order order = order_for(state, call.number);
    if (!order.is_wanted)
        return;
    size_t paths = 0;
    for (unsigned i = 0; i < ARGUMENTS; i++) {
        call.values[i] = perch_get(state, PERCH_SYSCALL_ARGUMENT + i);
        if (!(order.paths >> i & 1) || paths == PATHS)
            continue;
        char *path = memset(call.paths[paths++], 0, LONGEST_PATH);
        perch_read(state, path, call.values[i], LONGEST_PATH);
    }
    call.time = perch_now(state);
    perch_emit(state, BEFORE, &call, offsetof(struct call, paths) + paths * LONGEST_PATH);
}

PERCH_HANDLER static void after(struct perch_state *state)
{
    uint64_t words[] = {perch_data(state), perch_now(state), perch_get(state, PERCH_RESULT)};
    if (order_for(state, words[0]).is_wanted)
        perch_emit(state, AFTER, words, sizeof words);
}

static void print_name(uint64_t number)
{
    const char *name = perch_syscall_name(number);
    if (name)
        fputs(name, stdout);
    else
        printf("syscall_%" PRIu64, number);
}

static void print_path(const char *path, uint64_t address)
{
    char text[LONGEST_PATH + 1] = {0};
    memcpy(text, path, LONGEST_PATH);
    if (!address)
        fputs("NULL", stdout);
    else
        printf("\"%s\"%s", perch_escape(text), strlen(text) == LONGEST_PATH ? "..." : "");
}

static void print_call(int64_t tid, const struct call *call)
{
    printf("%" PRId64 " ", tid);
    print_name(call->number);
    putchar('(');
    const char *letter = letters[index_of(call->number)];
    for (size_t i = 0, paths = 0; letter[i]; i++) {
        uint64_t value = call->values[i];
        fputs(i ? ", " : "", stdout);
        if (letter[i] == 'p')
            print_path(call->paths[paths++], value);
        else if (letter[i] == 'i' || letter[i] == 'l')
            printf("%" PRId64, letter[i] == 'i' ? (int32_t)value : (int64_t)value);
        else
            printf(letter[i] == 'o' ? "%#" PRIo64 : "%#" PRIx64, value);
    }
    putchar(')');
}

static bool is_error(uint64_t result)
{
    return result >= (uint64_t)-LAST_ERROR;
}

static void print_result(uint64_t result)
{
    const char *name = is_error(result) ? strerrorname_np((int)-result) : NULL;
    if (name)
        printf(" = -%s\n", name);
    else if (is_error(result) || result <= UINT32_MAX)
        printf(" = %" PRId64 "\n", (int64_t)result);
    else
        printf(" = %#" PRIx64 "\n", result);
}

static struct total *total_of(uint64_t number)
{
    struct total *total = table_get(&totals, &number, sizeof number, sizeof *total);
    total->number = number;
    return total;
}

/* The call did not return, or a signal's handler runs first. */
static void abandon(struct thread *thread)
{
    if (thread && thread->is_in_call && !only_summary) {
        print_call(thread->tid, &thread->call);
        puts(" = ?");
    }
    if (thread)
        thread->is_in_call = false;
}

static void begin(struct thread *thread, const struct call *call)
{
    abandon(thread);
    thread->call = *call;
    thread->is_in_call = true;
    total_of(call->number)->calls++;
}

static void finish(struct thread *thread, const struct call *end)
{
    if (thread->call.number != end->number)
        abandon(thread);
    struct total *total = total_of(end->number);
    total->errors += is_error(end->values[0]);
    total->time += thread->is_in_call ? end->time - thread->call.time : 0;
    if (!only_summary && thread->is_in_call) {
        print_call(thread->tid, &thread->call);
    } else if (!only_summary) {
        printf("%" PRId64 " ", thread->tid);
        print_name(end->number);
        fputs(" resumed", stdout);
    }
    if (!only_summary)
        print_result(end->values[0]);
    thread->is_in_call = false;
}

static void take_batch(const struct perch_batch *batch)
{
    struct thread *thread = table_get(&threads, &batch->tid, sizeof batch->tid, sizeof *thread);
    thread->tid = batch->tid;
    for (size_t i = 0; i < batch->count; i++) {
        const struct perch_record *record = &batch->records[i];
        struct call call = {0};
        memcpy(&call, record->words, record->size < sizeof call ? record->size : sizeof call);
        (record->kind == BEFORE ? begin : finish)(thread, &call);
    }
}

static int by_calls(const void *left, const void *right)
{
    const struct total *a = left;
    const struct total *b = right;
    return a->calls != b->calls ? ORDER(b->calls, a->calls) : ORDER(a->number, b->number);
}

static void print_summary(void)
{
    table_sort(&totals, by_calls);
    printf("%10s %10s %12s  %s\n", "calls", "errors", "ms", "system call");
    for (size_t i = 0; i < totals.count; i++) {
        const struct total *total = totals.items[i];
        printf("%10" PRIu64 " %10" PRIu64 " %12.3f  ", total->calls, total->errors,
               (double)total->time / 1e6);
        print_name(total->number);
        putchar('\n');
    }
}

static void on_event(const struct perch_event *event)
{
    int64_t tid = event->tid;
    if (event->kind == PERCH_EVENT_THREAD_END)
        abandon(table_find(&threads, &tid, sizeof tid));
    for (size_t i = 0; event->kind == PERCH_EVENT_END && i < threads.count; i++)
        abandon(threads.items[i]);
    if (event->kind == PERCH_EVENT_END && only_summary)
        print_summary();
}

static const char *letters_for(const char *name)
{
    char word[64];
    snprintf(word, sizeof word, " %s ", name);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (strstr(signatures[i].names, word))
            return signatures[i].letters;
    return "xxxxxx";
}

void perch_tool_start(void)
{
    const char *pattern = option_text("name");
    only_summary = option_flag("summary");
    struct order *orders = perch_shared_new(NUMBERS * sizeof *orders);
    bool has_any = false;
    for (size_t number = 0; orders && number < NUMBERS; number++) {
        const char *name = perch_syscall_name(number);
        letters[number] = letters_for(name ? name : "?");
        has_any |= orders[number].is_wanted =
            !pattern || (name && !fnmatch(pattern, name, FNM_EXTMATCH));
        for (unsigned i = 0; !only_summary && letters[number][i]; i++)
            orders[number].paths |= (uint8_t)((letters[number][i] == 'p') << i);
    }
    if (pattern && !has_any)
        perch_fail("give a name or a pattern, such as 'open*' or '@(read|write)'",
                   "no system call of %s is named '%s'", perch_cpu(), pattern);
    perch_on_syscall(before, after);
    perch_on_records(take_batch);
    perch_on_event(on_event);
}
