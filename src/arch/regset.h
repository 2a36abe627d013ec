/* A stopped thread's sets of registers, as ptrace gives and takes them. */
#pragma once

#include "arch/arch.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* Returns how many bytes the kernel gave, or 0. */
static inline size_t regset_read(pid_t tid, long type, void *out, size_t size)
{
    struct iovec vector = {out, size};
    return ptrace(PTRACE_GETREGSET, tid, type, &vector) ? 0 : vector.iov_len;
}

static inline bool regset_write(pid_t tid, long type, const void *data, size_t size)
{
    struct iovec vector = {(void *)data, size};
    return !ptrace(PTRACE_SETREGSET, tid, type, &vector);
}

/* A 32-bit thread's set has another size. */
static inline bool regset_read_general(pid_t tid, struct regs *out)
{
    if (regset_read(tid, NT_PRSTATUS, out->raw, arch->raw_size) != arch->raw_size)
        return false;
    arch->unpack_regs(out);
    return true;
}

static inline bool regset_write_general(pid_t tid, const struct regs *regs)
{
    struct regs packed = *regs;
    arch->pack_regs(&packed);
    return regset_write(tid, NT_PRSTATUS, packed.raw, arch->raw_size);
}
