#include "exclusive.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
    PLACES = 4093,
    ZERO_OR_SP = 31,
};

struct datum {
    uint8_t bytes[16];
    size_t size;
};

static struct datum *loaded_by(pid_t tid, uint64_t address)
{
    static struct datum loaded[PLACES];
    return &loaded[((uint64_t)tid * 61 + address) % PLACES];
}

static struct datum datum_in(const struct user_regs_struct *regs, uint32_t word)
{
    struct datum datum = {0};
    size_t size = (size_t)1 << (word >> 30);
    unsigned sources[] = {word & 31, word >> 10 & 31};
    for (unsigned i = 0; i <= (word >> 21 & 1); i++, datum.size += size)
        if (sources[i] != ZERO_OR_SP)
            memcpy(datum.bytes + datum.size, &regs->regs[sources[i]], size);
    return datum;
}

void exclusive_finish_step(pid_t tid, uint32_t word)
{
    const uint32_t load = 1 << 22;
    struct user_regs_struct regs;
    struct iovec set = {&regs, sizeof regs};
    if (!is_store_exclusive(word & ~load) || ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set))
        return;
    struct datum datum = datum_in(&regs, word);
    unsigned base = word >> 5 & 31;
    uint64_t address = base == ZERO_OR_SP ? regs.sp : regs.regs[base];
    if (word & load) {
        *loaded_by(tid, address) = datum;
        return;
    }

    uint8_t now[sizeof datum.bytes];
    struct iovec place = {.iov_len = datum.size};
    memcpy(&place.iov_base, &address, sizeof address);
    if (process_vm_readv(tid, &(struct iovec){now, datum.size}, 1, &place, 1, 0) < 0 ||
        memcmp(now, loaded_by(tid, address)->bytes, datum.size) != 0 ||
        process_vm_writev(tid, &(struct iovec){datum.bytes, datum.size}, 1, &place, 1, 0) < 0)
        return;
    regs.regs[word >> 16 & 31] = 0;
    ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &set);
}
