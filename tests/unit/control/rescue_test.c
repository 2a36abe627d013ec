/* A rescuer meets a child whose cache is made up. The lies may cost the child its life, but the
 * rescuer comes to an end and lets go of it. */
#include "chance.h"

#include "cache/geometry.h"
#include "control/rescue.h"

#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DATA_SIZE (BOARD_SIZE + (size_t)MAX_SLOTS * SLOT_SIZE)

/* Shared with the child, at the same addresses. */
struct forgery {
    struct runtime_config *config;
    uint8_t *data;
};

/* In the child only the first slot is mapped, so that no other names a thread. */
static struct forgery forgery_new(void)
{
    AUTO(fd_drop) int file = memfd_create(CODE_FILE_NAME, MFD_CLOEXEC);
    size_t used = BOARD_SIZE + SLOT_SIZE;
    assert_int_equal(ftruncate(file, sizeof(struct runtime_config)), 0);
    struct forgery forgery = {
        mmap(NULL, sizeof *forgery.config, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
        mmap(NULL, DATA_SIZE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
    };
    assert_true(forgery.config != MAP_FAILED && forgery.data != MAP_FAILED);
    assert_int_equal(mprotect(forgery.data, used, PROT_READ | PROT_WRITE), 0);
    assert_int_equal(madvise(forgery.data + used, DATA_SIZE - used, MADV_DONTFORK), 0);
    return forgery;
}

static void forgery_drop(struct forgery *forgery)
{
    munmap(forgery->config, sizeof *forgery->config);
    munmap(forgery->data, DATA_SIZE);
}

/* With the child's PC in an arena, the bytes of its libraries serve as recovery tables. */
static void forge(const struct forgery *forgery, pid_t child, addr_t pc, uint64_t *random)
{
    struct runtime_config *config = forgery->config;
    struct runtime_geometry *geometry = &config->geometry;
    scribble(random, config, sizeof *config);
    if (!one_in(random, 16)) {
        config->magic = RUNTIME_MAGIC;
        config->owner = FUTEX_OWNER_DIED;
        config->slots_used %= one_in(random, 32) ? UINT32_MAX : 8;
        geometry->arena_count %= MAX_ARENAS + 2;
    }
    geometry->data = (uintptr_t)forgery->data;
    geometry->code = one_in(random, 4) ? pc - CODE_RUNTIME_OFFSET : (uintptr_t)config;
    geometry->slot_size = SLOT_SIZE;
    geometry->segment_count %= 2 * MAX_SEGMENTS;
    geometry->segment_size %= KIB(32);
    for (size_t i = 0; i < MAX_ARENAS; i++)
        geometry->arenas[i] = pc - random_below(random, geometry_arena_size(geometry) / 4);
    for (size_t i = 0; i < MAX_SEGMENTS; i++)
        config->point_counts[i][SECTION_HOT] = (uint32_t)random_below(random, 1000);

    struct slot *slot = (struct slot *)(forgery->data + BOARD_SIZE + MIRRORS_SIZE);
    scribble(random, slot, sizeof *slot);
    slot->tid = (uint32_t)child;
}

/* It will go on with made-up registers, so it may make no system call that could do harm. */
static void be_child(int pipe)
{
    char byte;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    close(STDERR_FILENO); /* or a sanitizer reports its death */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
        _exit(1);
    _exit((int)read(pipe, &byte, 1));
}

static addr_t pc_once_blocked(const struct process *process)
{
    struct syscall call;
    struct position position;
    while (!process_thread_is_blocked(process, process->pid, &call) || call.number != SYS_read ||
           !process_thread_position(process, process->pid, &position))
        usleep(100);
    return position.pc;
}

static void play(uint64_t *random)
{
    AUTO(forgery_drop) struct forgery forgery = forgery_new();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child)
        be_child(ends[0]);

    AUTO(process_close) struct process process = NO_PROCESS;
    enum leftovers leftovers;
    assert_ok(process_open(child, &process));
    forge(&forgery, child, pc_once_blocked(&process), random);
    bool is_owned = forgery.config->owner & FUTEX_TID_MASK;
    bool is_known = forgery.config->magic == RUNTIME_MAGIC &&
                    forgery.config->geometry.arena_count <= MAX_ARENAS;
    struct error *error = rescue(&process, &leftovers);
    if (is_owned)
        assert_fails(TAKE(error), "another perch");
    else if (!is_known)
        assert_int_equal(leftovers, LEFTOVERS_KEPT);
    error_free(error);

    struct thread_status status;
    if (process_thread_status(&process, child, &status)) {
        assert_true(!status.tracer || status.state == 'Z');
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    close(ends[1]);
}

TEST(a_made_up_cache_does_not_hold_up_a_rescuer)
{
    play_rounds(200, play);
}

int main(void)
{
    const struct CMUnitTest tests[] = {FUZZ_TEST(a_made_up_cache_does_not_hold_up_a_rescuer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
