/* Code changes with no system call to tell of it: in place, through a second mapping, and under
 * another thread that is running it. Some cannot be read, and threads come back to the cache after
 * running that. */
#include "cpu.h"

#include <sys/mman.h>

enum {
    SIZE = 4096,
    QUIET_MICROSECONDS = 70000, /* long enough to get a guard */
};

static void *in_place, *written, *executed, *unreadable, *contested;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static uint32_t contested_version;

static void rewrite_and_call(void)
{
    static uint32_t version;
    cpu_write_function(in_place, ++version);
    CHECK(cpu_call_function(in_place) == version);
    cpu_write_function(written, ++version);
    CHECK(cpu_call_function(executed) == version);
    if (version % 64 == 2)
        CHECK(cpu_call_function(unreadable) == 1);
    hazard_busy();
}

static void call_contested(void)
{
    CHECK(pthread_rwlock_rdlock(&lock) == 0);
    CHECK(cpu_call_function(contested) == contested_version);
    CHECK(pthread_rwlock_unlock(&lock) == 0);
}

static void rewrite_contested(void)
{
    static uint64_t due;
    hazard_idle();
    if (hazard_microseconds() < due)
        return;
    CHECK(pthread_rwlock_wrlock(&lock) == 0);
    cpu_write_function(contested, ++contested_version);
    CHECK(pthread_rwlock_unlock(&lock) == 0);
    due = hazard_microseconds() + QUIET_MICROSECONDS;
}

int main(void)
{
    int file = memfd_create("code", 0);
    CHECK(ftruncate(file, SIZE) == 0);
    in_place = hazard_map(SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    contested = hazard_map(SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    unreadable = hazard_map(SIZE, PROT_WRITE | PROT_EXEC);
    written = mmap(NULL, SIZE, PROT_WRITE, MAP_SHARED, file, 0);
    executed = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    CHECK(written != MAP_FAILED && executed != MAP_FAILED);
    cpu_write_function(unreadable, 1);
    cpu_write_function(contested, contested_version);
    hazard_must_trace("hazard_work");
    hazard_spawn(call_contested);
    hazard_spawn(rewrite_contested);
    hazard_repeat(rewrite_and_call);
    return hazard_passed();
}
