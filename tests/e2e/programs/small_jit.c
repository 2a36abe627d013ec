/* A very small JIT, which changes its code in every way there is and checks what that returns.
 *
 *   small_jit              each way a few times, in one thread
 *   small_jit settled      likewise, but each change waits until perch may have dropped its checks
 *   small_jit barred       likewise, and until there is a barrier
 *   small_jit data N       calls a function N times, and writes to data right beside it each time
 *   small_jit map WHEN     makes three functions at one address, named `soon`, `late` or `early`,
 *                          and then a fourth with no name
 *   small_jit dump FOLDER  likewise in a jitdump */
#include "assembler.h"
#include "check.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <perch/annotate.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define RW (PROT_READ | PROT_WRITE)
#define RX (PROT_READ | PROT_EXEC)
#define RWX (RW | PROT_EXEC)

enum {
    ROOM = 128, /* for a function */
    VERSIONS = 4,
};

static size_t page;
static bool is_patient;
static bool is_barred;

static uint8_t *map(size_t size, int rights)
{
    void *memory = mmap(NULL, size, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static uint32_t call(uint8_t *code, uint32_t argument)
{
    __builtin___clear_cache((char *)code, (char *)code + ROOM);
    return ((uint32_t(*)(uint32_t))code)(argument);
}

/* Each version has other branches at the same addresses. */
static void compile(uint8_t *start, uint32_t version)
{
    uint8_t *callee = start + ROOM / 2;
    uint8_t *at = put_addition(put_entry(start), version);
    if (version % 4 == 1)
        at = put_addition(put_skip_if_even(at), 100);
    else if (version % 4 == 2)
        at = put_loop_until_multiple_of_8(put_addition(at, 1), at);
    else if (version % 4 == 3)
        at = put_call(at, callee);
    put_return(at);
    put_return(put_addition(put_entry(callee), 2 * version));
}

static uint32_t interpret(uint32_t version, uint32_t argument)
{
    uint32_t sum = argument + version;
    const uint32_t results[] = {sum, sum + sum % 2 * 100, (sum + 8) / 8 * 8, sum + 2 * version};
    return results[version % 4];
}

static void check(uint8_t *code, uint32_t version)
{
    for (uint32_t argument = 0; argument < 3; argument++)
        CHECK(call(code, argument) == interpret(version, argument));
}

static bool can_have_barrier(void)
{
    struct uffdio_api api = {.api = UFFD_API};
    int fd = (int)syscall(SYS_userfaultfd, 0);
    bool can = !ioctl(fd, UFFDIO_API, &api) && api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP;
    close(fd);
    return can;
}

static bool has_barrier(const uint8_t *code)
{
    uint64_t entry;
    int fd = open("/proc/self/pagemap", O_RDONLY);
    CHECK(pread(fd, &entry, sizeof entry, (off_t)((uintptr_t)code / page * sizeof entry)) > 0);
    close(fd);
    return entry >> 57 & 1;
}

/* `expects_barrier` makes sure that the test is of what it is meant to be. */
static void settle(uint8_t *code, uint32_t version, bool expects_barrier)
{
    check(code, version);
    for (int tries = 0; is_barred && expects_barrier && can_have_barrier() && !has_barrier(code);) {
        CHECK(tries++ < 10000);
        usleep(5000);
        check(code, version);
    }
    for (int rests = 0; is_patient && rests < 5; rests++) {
        usleep(10000);
        check(code, version);
    }
}

static void try_versions(uint8_t *code, void (*write)(uint8_t *, uint32_t), bool expects_barrier)
{
    for (uint32_t version = 1; version <= VERSIONS; version++) {
        write(code, version);
        if (version < VERSIONS - 1)
            settle(code, version, expects_barrier);
        check(code, version);
    }
}

static sigjmp_buf escape;

static void on_fault(int signal)
{
    siglongjmp(escape, signal);
}

static bool can_run(uint8_t *code)
{
    CHECK(signal(SIGSEGV, on_fault) != SIG_ERR);
    volatile bool has_run = false;
    if (!sigsetjmp(escape, true)) {
        call(code, 0);
        has_run = true;
    }
    CHECK(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
    return has_run;
}

static void write_between_permissions(uint8_t *code, uint32_t version)
{
    CHECK(mprotect(code, page, version % 2 ? RW : RWX) == 0);
    CHECK(version == 1 || can_run(code) == !(version % 2));
    compile(code, version);
    CHECK(mprotect(code, page, RX) == 0);
}

static void write_to_new_mapping(uint8_t *code, uint32_t version)
{
    CHECK(version % 2 ? madvise(code, page, MADV_DONTNEED) == 0 : munmap(code, page) == 0);
    CHECK(version % 2 || mmap(code, page, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == code);
    compile(code, version);
}

static void write_by_reading(uint8_t *code, uint32_t version)
{
    uint8_t bytes[ROOM] = {0};
    int ends[2];
    compile(bytes, version);
    CHECK(pipe(ends) == 0 && write(ends[1], bytes, ROOM) == ROOM);
    CHECK(readv(ends[0], &(struct iovec){code, ROOM}, 1) == ROOM);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void write_through_proc(uint8_t *code, uint32_t version)
{
    uint8_t bytes[ROOM] = {0};
    int fd = open("/proc/self/mem", O_RDWR);
    int copy = fcntl(fd, F_DUPFD, 100);
    compile(bytes, version);
    CHECK(pwrite(copy, bytes, ROOM, (off_t)(uintptr_t)code) == ROOM);
    CHECK(close(fd) == 0 && close(copy) == 0);
}

static void write_through_twin(uint8_t *code, uint32_t version)
{
    compile(code + page, version);
}

static uint8_t *map_twins(void)
{
    uint8_t *code = map(2 * page, PROT_NONE);
    int file = memfd_create("code", 0);
    CHECK(ftruncate(file, (off_t)page) == 0);
    CHECK(mmap(code, page, RX, MAP_SHARED | MAP_FIXED, file, 0) == code);
    CHECK(mmap(code + page, page, RW, MAP_SHARED | MAP_FIXED, file, 0) == code + page);
    return code;
}

static void write_with_notice(uint8_t *code, uint32_t version)
{
    compile(code, version);
    perch_code_changed(code, ROOM);
}

static void try_promise(void)
{
    uint8_t *code = map(page, RWX);
    CHECK(perch_code_mark(code, page));
    try_versions(code, write_with_notice, false);
    for (int tries = 0; has_barrier(code); usleep(5000))
        CHECK(tries++ < 10000);
    perch_code_unmark(code);
    try_versions(code, compile, false);
}

static void try_rewriting_next_instruction(void)
{
    uint8_t *code = map(page, RWX);
    put_return(put_addition(put_rewriting(put_entry(code)), 0));
    for (uint32_t argument = 1; argument < 5; argument++) {
        CHECK(call(code, argument) == 2 * argument);
        usleep(is_patient ? 70000 : 0);
    }
}

/* Its first instruction lies in one mapping, and the second goes on into the next. */
static void try_crossing_mappings(void)
{
    uint8_t *pages = map(2 * page, RWX);
    uint8_t *code = pages + page - 4;
    uint8_t other[ROOM];
    compile(code, 1);
    CHECK(mprotect(pages, page, RX) == 0);
    settle(code, 1, false);
    put_return(code + (put_addition(put_entry(other), 0) - other));
    CHECK(call(code, 2) == 3);
}

static void *spin(void *code)
{
    CHECK(call(code, 1) == 8);
    return NULL;
}

/* The other thread never leaves its loop until that has been changed under it. */
static void try_other_thread(void)
{
    uint8_t *code = map(page, RWX);
    pthread_t thread;
    put_return(put_addition(put_entry(put_word(code, WORD_OF_SPIN)), 7));
    compile(code + ROOM, 1);
    CHECK(pthread_create(&thread, NULL, spin, code) == 0);
    settle(code + ROOM, 1, true);
    *(volatile uint32_t *)code = WORD_OF_NOTHING;
    __builtin___clear_cache((char *)code, (char *)code + 4);
    CHECK(pthread_join(thread, NULL) == 0);
}

/* Once /proc has been used, no page gets a barrier any more. */
static void try_every_way(void)
{
    uint8_t *guarded = map(page, RWX);
    try_versions(map(page, RWX), compile, true);
    try_versions(map(page, RWX), write_by_reading, true);
    try_versions(map(page, RWX), write_to_new_mapping, true);
    try_versions(map(3 * page, RX) + page, write_between_permissions, false);
    try_versions(map_twins(), write_through_twin, false);
    try_promise();
    try_rewriting_next_instruction();
    try_crossing_mappings();
    if (is_patient)
        try_other_thread();
    compile(guarded, 0);
    settle(guarded, 0, true);
    try_versions(guarded, write_through_proc, false);
    try_versions(map(page, RX), write_through_proc, false);
}

static void count_beside_code(unsigned long calls)
{
    uint8_t *code = map(page, RWX);
    volatile uint8_t *count = put_return(put_addition(put_entry(code), 1));
    for (unsigned long i = 0; i < calls; i++) {
        *count = (uint8_t)call(code, *count);
        if (i % 1000 == 0)
            usleep(i % 4000 ? 0 : 70000);
    }
    CHECK(*count == (uint8_t)calls);
}

static void name_in_map(FILE *out, const uint8_t *code, const char *name)
{
    fprintf(out, "%lx %x %s\n", (unsigned long)code, ROOM, name);
}

static void name_in_dump(FILE *out, const uint8_t *code, const char *name)
{
    uint32_t size = (uint32_t)strlen(name) + 1;
    const uint32_t head[] = {0, 56 + size + ROOM, 0, 0, (uint32_t)getpid(), (uint32_t)getpid()};
    const uint64_t place[] = {(uintptr_t)code, (uintptr_t)code, ROOM, 0};
    CHECK(fwrite(head, sizeof head, 1, out) && fwrite(place, sizeof place, 1, out) &&
          fwrite(name, size, 1, out) && fwrite(code, ROOM, 1, out));
}

/* The first is called 300 times, the second 600, and the third 900. */
static void name_functions(FILE *out, void (*name)(FILE *, const uint8_t *, const char *),
                           const char *when)
{
    static const char *const names[] = {"JS:*first a.js:1:2", "int A.second(int)", "third\x1b[m"};
    uint8_t *code = map(page, RWX);
    for (uint32_t i = 0; i < LENGTH(names); i++) {
        bool is_early = !strcmp(when, "early");
        if (!is_early)
            compile(code, 4 * i);
        name(out, code, names[i]);
        CHECK(!strcmp(when, "late") || fflush(out) == 0);
        if (is_early) {
            memset(code, 0, ROOM);
            usleep(200000);
            compile(code, 4 * i);
        }
        for (uint32_t round = 0; round < 100 * (i + 1); round++)
            check(code, 4 * i);
    }
    CHECK(fclose(out) == 0);
    usleep(strcmp(when, "late") ? 0 : 200000);
    CHECK(munmap(code, page) == 0);
    CHECK(mmap(code, page, RWX, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == code);
    compile(code, 12);
    check(code, 12);
}

static FILE *create(const char *folder, const char *start, const char *ending)
{
    char path[4096];
    CHECK(snprintf(path, sizeof path, "%s/%s-%d.%s", folder, start, getpid(), ending) > 0);
    FILE *out = fopen(path, "w+");
    CHECK(out && puts(path) >= 0);
    return out;
}

static FILE *create_dump(const char *folder)
{
    const uint32_t header[10] = {0x4a695444, 1, sizeof header};
    FILE *out = create(folder, "jit", "dump");
    CHECK(fwrite(header, sizeof header, 1, out) && fflush(out) == 0);
    CHECK(mmap(NULL, page, RX, MAP_PRIVATE, fileno(out), 0) != MAP_FAILED);
    return out;
}

int main(int argc, char **argv)
{
    page = (size_t)getpagesize();
    is_patient = argc == 2;
    is_barred = is_patient && !strcmp(argv[1], "barred");
    if (argc < 3)
        try_every_way();
    else if (!strcmp(argv[1], "data"))
        count_beside_code(strtoul(argv[2], NULL, 10));
    else if (!strcmp(argv[1], "map"))
        name_functions(create("/tmp", "perf", "map"), name_in_map, argv[2]);
    else
        name_functions(create_dump(argv[2]), name_in_dump, "soon");
    return 0;
}
