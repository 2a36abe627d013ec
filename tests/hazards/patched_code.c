/* Threads call the functions of a JIT while another patches them, with no lock. None may run a
 * version older than the last that was announced. */
#include "cpu.h"

#include <sys/mman.h>

enum {
    SIZE = 1 << 20,
    FUNCTIONS = 64,
    ROOM = 1024,
    LAST_VERSION = 0xffff,
};

static char *code;
static _Atomic uint32_t announced[FUNCTIONS];

static void call_all(void)
{
    static _Thread_local volatile uint32_t results[FUNCTIONS];
    volatile uint32_t *result = results;
    for (size_t i = 0; i < FUNCTIONS; i++) {
        uint32_t oldest = announced[i];
        *result = cpu_call_function(code + i * ROOM);
        CHECK(*result++ >= oldest);
    }
}

static void patch_next(void)
{
    static size_t patches;
    size_t i = patches++ % FUNCTIONS;
    uint32_t version = announced[i] + (announced[i] < LAST_VERSION);
    cpu_write_function(code + i * ROOM, version);
    announced[i] = version;
    hazard_busy();
    if (patches % 8 == 0)
        hazard_idle();
}

int main(void)
{
    code = hazard_map(SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    for (size_t i = 0; i < FUNCTIONS; i++)
        cpu_write_function(code + i * ROOM, 0);
    hazard_must_trace("hazard_work");
    hazard_spawn(call_all);
    hazard_spawn(call_all);
    hazard_repeat(patch_next);
    return hazard_passed();
}
