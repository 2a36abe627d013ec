/* Code is made writable, rewritten and run, while a timer stops the thread anywhere: also just
 * after the call that changes the rights. */
#include "cpu.h"

#include <sys/mman.h>
#include <sys/time.h>

enum {
    PAGES = 32,
    WRITABLE = PROT_READ | PROT_WRITE,
};

static void on_alarm(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    (void)context;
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
        CHECK(mprotect(at, page, WRITABLE | PROT_EXEC) == 0);
        cpu_write_function(at, 2);
        CHECK(cpu_call_function(at) == 2);
    }
    CHECK(munmap(code, size) == 0);
    hazard_busy();
}

int main(void)
{
    const struct timeval period = {0, 400 * (suseconds_t)hazard_slowdown()};
    hazard_handle(SIGALRM, on_alarm, SA_RESTART);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
    hazard_must_trace("hazard_work");
    hazard_repeat(rewrite_fresh_pages);
    return hazard_passed();
}
