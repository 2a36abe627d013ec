/* Read-only code is replaced by each call that can do so, by the thread that runs it and by
 * another. Some versions last across windows, and others come and go between two. */
#include "cpu.h"

#include <semaphore.h>
#include <sys/mman.h>

enum {
    SIZE = 4096,
    WRITABLE = PROT_READ | PROT_WRITE,
    EXECUTABLE = PROT_READ | PROT_EXEC,
};

static void *code;
static uint32_t version;
static sem_t asked, done;

static void write_at(void *place)
{
    cpu_write_function(place, version);
    CHECK(mprotect(place, SIZE, EXECUTABLE) == 0);
}

static void by_mprotect(void)
{
    CHECK(mprotect(code, SIZE, WRITABLE) == 0);
    write_at(code);
}

static void by_mmap(void)
{
    CHECK(mmap(code, SIZE, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == code);
    write_at(code);
}

static void by_mremap(void)
{
    void *fresh = hazard_map(SIZE, WRITABLE);
    write_at(fresh);
    CHECK(mremap(fresh, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
}

static void *serve_requests(void *unused)
{
    while (sem_wait(&asked) == 0) {
        by_mprotect();
        CHECK(sem_post(&done) == 0);
    }
    return unused;
}

static void by_another_thread(void)
{
    CHECK(sem_post(&asked) == 0 && sem_wait(&done) == 0);
}

static void replace_and_call(void)
{
    static void (*const ways[])(void) = {by_mprotect, by_mmap, by_mremap, by_another_thread};
    for (size_t way = 0; way < LENGTH(ways); way++) {
        version++;
        ways[way]();
        for (uint32_t call = 0; call <= version % 17; call++) {
            CHECK(cpu_call_function(code) == version);
            hazard_busy();
        }
    }
}

int main(void)
{
    code = hazard_map(SIZE, WRITABLE);
    CHECK(sem_init(&asked, 0, 0) == 0 && sem_init(&done, 0, 0) == 0);
    hazard_thread(serve_requests, NULL);
    hazard_must_trace("hazard_work");
    hazard_repeat(replace_and_call);
    return hazard_passed();
}
