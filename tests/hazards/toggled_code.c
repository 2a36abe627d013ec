/* Code is made writable, rewritten and run, while a timer stops the thread anywhere: also just
 * after the call that changes the rights. */
#include "cpu.h"

#include <sys/mman.h>
#include <sys/time.h>

enum {
    PAGES = 16,
    WRITABLE = PROT_READ | PROT_WRITE,
};

static void on_alarm(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    (void)context;
}

/* It goes off once, so that a slow machine still gets on. */
static void set_alarm(void)
{
    static suseconds_t delay;
    delay = delay % 23 + 1;
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, delay}}, NULL) == 0);
}

/* Only fresh pages are trusted at once. */
static void rewrite_fresh_pages(void)
{
    size_t page = (size_t)getpagesize();
    size_t size = PAGES * page;
    char *code = hazard_map(size, WRITABLE);
    for (char *at = code; at < code + size; at += page)
        cpu_write_function(at, 1);
    CHECK(mprotect(code, size, PROT_READ | PROT_EXEC) == 0);
    for (char *at = code; at < code + size; at += page) {
        CHECK(cpu_call_function(at) == 1);
        set_alarm();
        CHECK(mprotect(at, page, WRITABLE | PROT_EXEC) == 0);
        cpu_write_function(at, 2);
        CHECK(cpu_call_function(at) == 2);
    }
    CHECK(munmap(code, size) == 0);
    hazard_busy();
}

int main(void)
{
    hazard_handle(SIGALRM, on_alarm, SA_RESTART);
    hazard_must_trace("hazard_work");
    hazard_repeat(rewrite_fresh_pages);
    return hazard_passed();
}
