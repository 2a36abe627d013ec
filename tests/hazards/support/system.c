/* System services that must succeed. */
#include "hazard.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static struct {
    uintptr_t start, size;
} native_code[32];
static size_t native_code_count;

static int note_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        CHECK(native_code_count < LENGTH(native_code));
        native_code[native_code_count].start = module->dlpi_addr + segment->p_vaddr;
        native_code[native_code_count++].size = segment->p_memsz;
    }
    return 0;
}

__attribute__((constructor)) static void find_native_code(void)
{
    dl_iterate_phdr(note_module, NULL);
}

bool hazard_is_native(uintptr_t address)
{
    for (size_t i = 0; i < native_code_count; i++)
        if (address - native_code[i].start < native_code[i].size)
            return true;
    return false;
}

uint64_t hazard_microseconds(void)
{
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void hazard_sleep(unsigned microseconds)
{
    CHECK(usleep(microseconds) == 0);
}

long hazard_peak_resident_kib(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

pthread_t hazard_thread(void *(*start)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, start, argument) == 0);
    return thread;
}

void hazard_join(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

void hazard_reap(pid_t child, int exit_status)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == exit_status);
}

void hazard_handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

void hazard_block(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);
}

void *hazard_map(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void *hazard_map_guarded(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *guard = hazard_map(page + size, PROT_READ | PROT_WRITE);
    CHECK(mprotect(guard, page, PROT_NONE) == 0);
    return guard + page;
}
