/* What every file needs: integer types, scope-bound cleanup and allocation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An address in the target. Never a pointer: it means nothing in this process. */
typedef uint64_t addr_t;

/* The addresses from start up to, but not including, end. */
struct range {
    addr_t start;
    addr_t end;
};

struct bytes {
    const uint8_t *data;
    size_t size;
};

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)

/* Each argument is evaluated once. The counter keeps the names of nested uses apart. */
#define MIN(a, b) PICK_(<, a, b, __COUNTER__)
#define MAX(a, b) PICK_(>, a, b, __COUNTER__)
#define PICK_(order, a, b, n) PICK_NUMBERED_(order, a, b, n)
#define PICK_NUMBERED_(order, a, b, n)                       \
    ({                                                       \
        __typeof__((a) + (b)) first_##n = (a);               \
        __typeof__((a) + (b)) second_##n = (b);              \
        first_##n order second_##n ? first_##n : second_##n; \
    })

/* Calls release(&variable) when the variable goes out of scope. */
#define AUTO(release) __attribute__((cleanup(release), unused))

/* Moves a pointer out of an AUTO variable. */
#define TAKE(pointer)                         \
    ({                                        \
        __typeof__(pointer) taken_ = pointer; \
        (pointer) = NULL;                     \
        taken_;                               \
    })

static inline bool range_has(struct range range, addr_t address)
{
    return range.start <= address && address < range.end;
}

static inline bool range_overlaps(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

static inline uint64_t range_size(struct range range)
{
    return range.end - range.start;
}

/* The alignment is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

/* Allocation never fails: with no memory perch aborts, which a target survives.
 * Sizes that come from a file or a target must be bounded before they get here. */
__attribute__((returns_nonnull)) void *mem_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *text_copy(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);

#define NEW(type) ((type *)mem_zeroed(1, sizeof(type)))

/* For AUTO: any pointer from malloc, and a descriptor that may be -1. */
void mem_drop(void *pointer_to_pointer);
void fd_drop(int *fd);
