/* For compilers that generate code at run time: tells perch where that code is, and when it
 * changes. perch then runs it with no checks, and with no need to protect its pages.
 *
 * This header is all there is to it; nothing needs linking. Without perch, a change costs one
 * no-op. Marks are kept in the process, so they also hold for a perch that attaches later. Any
 * thread may call these. On other CPUs they do nothing. */
#ifndef PERCH_ANNOTATE_H
#define PERCH_ANNOTATE_H

#include <stddef.h>
#include <stdint.h>

/* Call it after each write to code in a marked region, and before any thread may run that code.
 * Data in such a region needs no call. The range may cover more than has changed. */
static inline void perch_code_changed(const void *start, size_t size)
{
#if defined(__x86_64__)
    __asm__ volatile(".byte 0x0f, 0x1f, 0x84, 0x37, 0x70, 0x72, 0x63, 0x68"
                     :
                     : "D"(start), "S"(size)
                     : "memory");
#elif defined(__aarch64__)
    register const void *first __asm__("x0") = start;
    register size_t second __asm__("x1") = size;
    __asm__ volatile("eor xzr, x0, x1, ror #43" : : "r"(first), "r"(second) : "memory");
#else
    (void)start;
    (void)size;
#endif
}

enum {
    PERCH_MOST_CODE_REGIONS = 256 /* in one executable or library */
};

/* perch finds this table by an ELF note. An entry counts while neither word is 0. */
struct perch_code_region {
    uintptr_t start;
    uintptr_t size;
};

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTNEXTLINE(misc-definitions-in-headers) */
__attribute__((
    weak, used,
    visibility("hidden"))) struct perch_code_region perch_code_regions[PERCH_MOST_CODE_REGIONS];
#ifdef __cplusplus
}
#endif

/* Promises a call of perch_code_changed for every change to code in these whole pages. Give the
 * address from which the code runs. Returns 0 if there are too many regions, which does no harm. */
static inline int perch_code_mark(const void *start, size_t size)
{
#if defined(__x86_64__) || defined(__aarch64__)
    __asm__(".pushsection .note.perch, \"a\", %note\n"
            ".balign 4\n"
            ".long 6, 4, 1\n"
            ".asciz \"perch\"\n"
            ".balign 4\n"
            ".long perch_code_regions - .\n"
            ".popsection");
#endif
    for (size_t i = 0; i < PERCH_MOST_CODE_REGIONS; i++) {
        uintptr_t unused = 0;
        if (__atomic_compare_exchange_n(&perch_code_regions[i].start, &unused, (uintptr_t)start, 0,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            __atomic_store_n(&perch_code_regions[i].size, size, __ATOMIC_SEQ_CST);
            return 1;
        }
    }
    return 0;
}

/* Takes back the promise for the region that starts there. Call it before that is unmapped. */
static inline void perch_code_unmark(const void *start)
{
    for (size_t i = 0; i < PERCH_MOST_CODE_REGIONS; i++) {
        if (__atomic_load_n(&perch_code_regions[i].start, __ATOMIC_SEQ_CST) != (uintptr_t)start)
            continue;
        size_t size = __atomic_exchange_n(&perch_code_regions[i].size, 0, __ATOMIC_SEQ_CST);
        __atomic_store_n(&perch_code_regions[i].start, 0, __ATOMIC_SEQ_CST);
        perch_code_changed(start, size);
    }
}

#endif
