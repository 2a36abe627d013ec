/* A JIT that is large enough for perch to screen its stores. It changes a function that has run,
 * and checks what that returns.
 *
 *   screened_jit      by every kind of store and system call; prints how many stores that took
 *   screened_jit WAY  in a way that the screen cannot see, or in another thread */
#include "assembler.h"
#include "check.h"
#include "stores.h"

#include <linux/aio_abi.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

enum {
    SIZE = 8 << 20,
    ROOM = 64 << 10, /* for a function */
    VERSIONS = 3,
};

typedef void writer(uint32_t *place, uint32_t word);

static uint8_t *boundary = (uint8_t *)0x10000000;
static uint8_t *next_room;

/* Around a multiple of 256 MiB, and in reach of 32 bits. The heap may be anywhere there. */
static void map_room(void)
{
    for (int tries = 0; !next_room || next_room == MAP_FAILED; tries++) {
        CHECK(tries < 14);
        boundary += 256 << 20;
        next_room =
            mmap(boundary - (ptrdiff_t)SIZE / 8 * 7, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    }
}

/* Adds a number to its argument, by the word at `place`. */
struct function {
    uint8_t *start;
    uint32_t *place;
};

static uint32_t word_of(uint32_t number)
{
    uint8_t code[ADDITION_SIZE];
    uint32_t word;
    memcpy(&word, put_addition(code, number) - sizeof word, sizeof word);
    return word;
}

/* By the last call it is linked, so no miss has the page read at the next. */
static void check(struct function function, uint32_t number)
{
    __builtin___clear_cache((char *)function.start, (char *)(function.place + 2));
    for (uint32_t argument = 0; argument < 3; argument++)
        CHECK(((uint32_t(*)(uint32_t))function.start)(argument) == argument + number);
}

/* Its place is the second word from there. */
static struct function compile_at(uint8_t *room)
{
    uint8_t code[8];
    uint8_t *start = room + sizeof code - (put_addition(put_entry(code), 0) - code);
    put_return(put_addition(put_entry(start), 0));
    return (struct function){start, (uint32_t *)room + 1};
}

/* So near the start of a page, a store may begin on the one before. */
static struct function compile(void)
{
    return compile_at(next_room += ROOM);
}

static void try_writer(writer *write)
{
    struct function function = compile();
    check(function, 0);
    for (uint32_t number = 1; number <= VERSIONS; number++) {
        write(function.place, word_of(number));
        check(function, number);
    }
}

static void plainly(uint32_t *place, uint32_t word)
{
    *(volatile uint32_t *)place = word;
}

static void atomically(uint32_t *place, uint32_t word)
{
    __atomic_exchange_n(place, word, __ATOMIC_SEQ_CST);
}

static void in_bulk(uint32_t *place, uint32_t word)
{
    static uint32_t copy[4096];
    void *(*volatile opaque_copy)(void *, const void *, size_t) = memcpy;
    opaque_copy(copy, place - 3000, sizeof copy);
    copy[3000] = word;
    opaque_copy(place - 3000, copy, sizeof copy);
}

/* Returns where to read it. */
static int send_word(uint32_t word)
{
    static int ends[2];
    CHECK(ends[1] || socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(write(ends[1], &word, sizeof word) == sizeof word);
    return ends[0];
}

static void by_read(uint32_t *place, uint32_t word)
{
    CHECK(read(send_word(word), place, sizeof word) == sizeof word);
}

static void by_recv(uint32_t *place, uint32_t word)
{
    CHECK(recv(send_word(word), place, sizeof word, 0) == sizeof word);
}

static void by_readv(uint32_t *place, uint32_t word)
{
    struct iovec parts[] = {{&word, 0}, {place, sizeof word}};
    CHECK(readv(send_word(word), parts, 2) == sizeof word);
}

static void by_recvmsg(uint32_t *place, uint32_t word)
{
    struct msghdr message = {.msg_iov = &(struct iovec){place, sizeof word}, .msg_iovlen = 1};
    CHECK(recvmsg(send_word(word), &message, 0) == sizeof word);
}

static void by_recvmmsg(uint32_t *place, uint32_t word)
{
    struct mmsghdr message = {{.msg_iov = &(struct iovec){place, sizeof word}, .msg_iovlen = 1}, 0};
    CHECK(recvmmsg(send_word(word), &message, 1, 0, NULL) == 1);
}

static void as_option(uint32_t *place, uint32_t word)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &word, sizeof word) == 0);
    CHECK(getsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, place, &(socklen_t){sizeof word}) == 0);
    CHECK(close(fd) == 0);
}

static void by_msgrcv(uint32_t *place, uint32_t word)
{
    struct {
        long type;
        uint32_t text[2000];
    } message = {1, {0}};
    char *start = (char *)(place + 1) - sizeof message;
    int queue = msgget(IPC_PRIVATE, 0600);
    memcpy(message.text, start + sizeof message.type, sizeof message.text);
    message.text[LENGTH(message.text) - 1] = word;
    CHECK(msgsnd(queue, &message, sizeof message.text, 0) == 0);
    CHECK(msgrcv(queue, start, sizeof message.text, 0, 0) == sizeof message.text);
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0);
}

static void try_every_way(void)
{
    writer *const stores[] = {plainly, atomically, in_bulk, CPU_STORES};
    writer *const calls[] = {by_read,     by_recv,   by_readv, by_recvmsg,
                             by_recvmmsg, as_option, by_msgrcv};
    for (size_t i = 0; i < LENGTH(stores); i++)
        try_writer(stores[i]);
    for (size_t i = 0; i < LENGTH(calls); i++)
        try_writer(calls[i]);
    printf("%zu\n", LENGTH(stores) * VERSIONS);
}

static void as_from_outside(uint32_t *place, uint32_t word)
{
    CHECK(process_vm_writev(getpid(), &(struct iovec){&word, sizeof word}, 1,
                            &(struct iovec){place, sizeof word}, 1, 0) == sizeof word);
}

static void try_writing_to_stack(void)
{
    try_writer(store_to_stack);
}

static void try_stack_beside_code(void)
{
    ucontext_t outer;
    ucontext_t inner;
    CHECK(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = next_room + SIZE / 2, .ss_size = ROOM};
    inner.uc_link = &outer;
    makecontext(&inner, try_writing_to_stack, 0);
    CHECK(swapcontext(&outer, &inner) == 0);
}

static int pipe_ends[2];

static void *read_into(void *place)
{
    CHECK(read(pipe_ends[0], place, sizeof(uint32_t)) == sizeof(uint32_t));
    return NULL;
}

/* Its call begins before there is a screen. */
static void try_blocked_reader(void)
{
    struct function function = compile();
    pthread_t reader;
    CHECK(pipe(pipe_ends) == 0 && pthread_create(&reader, NULL, read_into, function.place) == 0);
    usleep(100000);
    check(function, 0);
    CHECK(write(pipe_ends[1], &(uint32_t){word_of(1)}, sizeof(uint32_t)) > 0);
    CHECK(pthread_join(reader, NULL) == 0);
    check(function, 1);
}

/* Such a request may be served at any time, so there is to be no screen afterwards. */
static void submit_request(void)
{
    aio_context_t context = 0;
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = STDOUT_FILENO};
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    CHECK(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
}

/* perch has the page after a multiple of 256 MiB twice: for what runs into it, and what starts
 * there.
 */
static void try_boundary(void)
{
    struct function across = compile_at(boundary - 4);
    struct function after = compile_at(boundary + 256);
    for (uint32_t number = 1; number <= VERSIONS; number++) {
        check(across, number - 1);
        check(after, number - 1);
        plainly(across.place, word_of(number));
        check(across, number);
        plainly(after.place, word_of(number));
    }
}

static _Atomic uint32_t announced;

/* It makes no system call. */
static void *call_until_changed(void *start)
{
    static volatile uint32_t sum;
    for (uint32_t oldest = 0; !oldest;) {
        oldest = announced;
        __builtin___clear_cache(start, (char *)start + 16);
        sum = ((uint32_t(*)(uint32_t))start)(0);
        CHECK(sum >= oldest);
    }
    return NULL;
}

/* Each step waits for a line. perch is to come before the first, and to be killed before the
 * second.
 */
static void try_orphans(void)
{
    struct function function = compile();
    pthread_t caller;
    CHECK(getchar() == '\n' &&
          pthread_create(&caller, NULL, call_until_changed, function.start) == 0);
    usleep(200000);
    CHECK(puts("running") >= 0 && fflush(stdout) == 0 && getchar() == '\n');
    plainly(function.place, word_of(1));
    check(function, 1);
    announced = 1;
    CHECK(pthread_join(caller, NULL) == 0);
}

int main(int argc, char **argv)
{
    map_room();
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "blocked"))
        try_blocked_reader();
    else if (!strcmp(way, "orphans"))
        try_orphans();
    else if (!strcmp(way, "request"))
        submit_request();
    try_writer(plainly);
    if (!strcmp(way, "unseen"))
        try_writer(store_unseen);
    else if (!strcmp(way, "native"))
        try_writer(store_natively);
    else if (!strcmp(way, "outside"))
        try_writer(as_from_outside);
    else if (!strcmp(way, "stack"))
        try_stack_beside_code();
    else if (!strcmp(way, "boundary"))
        try_boundary();
    else if (argc == 1)
        try_every_way();
    return 0;
}
