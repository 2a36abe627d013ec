/* Annotates a LuaJIT that is built already:
 *
 *     cc -shared -fPIC $(pkg-config --cflags perch) annotate_luajit.c -o annotate.so
 *     LD_PRELOAD=./annotate.so luajit program.lua
 *
 * LuaJIT makes an area of code writable for each change, and executable again afterwards. Here the
 * area stays both, and the second call becomes a notice. That gives up the protection against stray
 * writes to code, and suits only a process in which nothing else maps code so. */
#include <perch/annotate.h>

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_marked(const void *area)
{
    for (size_t i = 0; i < PERCH_MOST_CODE_REGIONS; i++)
        if (perch_code_regions[i].start == (uintptr_t)area)
            return true;
    return false;
}

__attribute__((visibility("default"))) int mprotect(void *addr, size_t len, int prot)
{
    bool ends_change = prot == (PROT_READ | PROT_EXEC);
    if (!is_marked(addr))
        return (int)syscall(SYS_mprotect, addr, len,
                            ends_change && perch_code_mark(addr, len) ? prot | PROT_WRITE : prot);
    if (ends_change)
        perch_code_changed(addr, len);
    return 0;
}

__attribute__((visibility("default"))) int munmap(void *addr, size_t len)
{
    perch_code_unmark(addr);
    return (int)syscall(SYS_munmap, addr, len);
}
