/* Uses of uninitialised values. The twins copy and compute with them, but decide nothing by them.
 */
#include "faults.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define BRANCH "UninitCondition"

typedef uint32_t __attribute__((vector_size(16))) vector;

/* It stays reachable. */
static void *fresh(size_t size, bool is_faulty)
{
    static void *volatile kept[128];
    static size_t count;
    return kept[count++] = hide(is_faulty ? malloc(size) : calloc(1, size));
}

/* The sink of a system call. */
static int nowhere(void)
{
    return open("/dev/null", O_RDWR);
}

FAULT(branch_on_heap, BRANCH)
{
    const int *number = fresh(sizeof *number, is_faulty);
    DECIDE(*number == 7);
}

FAULT(branch_on_stack, BRANCH)
{
    int numbers[40];
    int *number = hide(numbers + 20);
    if (!is_faulty)
        *number = 0;
    DECIDE(*number == 7);
}

FAULT(branch_on_large_frame, BRANCH)
{
    char bytes[5000];
    char *byte = hide(bytes + 2500);
    if (!is_faulty)
        *byte = 0;
    DECIDE(*byte == 7);
}

FAULT(branch_on_alloca, BRANCH)
{
    char *bytes = hide(__builtin_alloca(hide_size(600)));
    bytes[is_faulty] = 0;
    DECIDE(*(char *)hide(bytes) == 7);
}

__attribute__((noinline)) static int local_of_leaf(bool sets)
{
    volatile int numbers[4];
    volatile int *volatile number = numbers + 1;
    if (sets)
        *number = 3;
    return *number;
}

FAULT(branch_on_earlier_frame, BRANCH)
{
    DECIDE(local_of_leaf(hide_size(true)) == 7);
    DECIDE(local_of_leaf(hide_size(!is_faulty)) == 8);
}

FAULT(branch_after_arithmetic, BRANCH)
{
    const unsigned *number = fresh(sizeof *number, is_faulty);
    DECIDE(hide_size((*number * 3 + 5) ^ 9) > 100);
}

FAULT(branch_after_division, BRANCH)
{
    const size_t *number = fresh(sizeof *number, is_faulty);
    DECIDE(hide_size(*number / hide_size(7)) == 100);
}

FAULT(branch_after_copies, BRANCH)
{
    int copies[8];
    memcpy(copies, fresh(16, is_faulty), hide_size(16));
    memmove(copies + 1, copies, hide_size(16));
    DECIDE(*(int *)hide(copies + 4) == 7);
}

FAULT(branch_on_copied_member, BRANCH)
{
    struct large {
        long set;
        long unset[100];
    } *source = fresh(sizeof *source, true), copy;
    source->set = 1;
    *(struct large *)hide(&copy) = *(struct large *)hide(source);
    DECIDE(*(long *)hide(is_faulty ? &copy.unset[50] : &copy.set) == 7);
}

FAULT(branch_on_one_bit, BRANCH)
{
    struct {
        unsigned set : 3, unset : 1;
    } volatile *bits = fresh(sizeof *bits, true);
    bits->set = 2;
    DECIDE(is_faulty ? bits->unset : bits->set == 5);
}

FAULT(branch_on_masked_bits, BRANCH)
{
    const size_t *number = fresh(sizeof *number, true);
    DECIDE(hide_size(*number & hide_size(is_faulty ? 0x100 : 0)));
}

FAULT(branch_on_shifted_bits, BRANCH)
{
    uint8_t *bytes = fresh(sizeof(uint64_t), true);
    bytes[7] = 0;
    DECIDE(hide_size(*(uint64_t *)hide(bytes) >> hide_size(is_faulty ? 50 : 56)));
}

FAULT(branch_on_extended_sign, BRANCH)
{
    const uint8_t *byte = fresh(1, true);
    DECIDE(hide_size(is_faulty ? (size_t)(int8_t)*byte : *byte) >> 32);
}

FAULT(branch_on_double, BRANCH)
{
    const double *number = fresh(sizeof *number, is_faulty);
    DECIDE(*number * 2.5 + 1 > 100);
}

FAULT(branch_on_converted_float, BRANCH)
{
    const float *number = fresh(sizeof *number, is_faulty);
    DECIDE(hide_size((size_t)(int)*number) == 100);
}

FAULT(branch_on_lane, BRANCH)
{
    uint32_t *lanes = fresh(sizeof(vector), true);
    lanes[0] = lanes[2] = 1;
    vector sum = *(vector *)hide(lanes) + *(vector *)hide(&(vector){1, 2, 3, 4});
    DECIDE(((uint32_t *)hide(&sum))[2 + is_faulty] == 7);
}

FAULT(branch_on_shuffled_lane, BRANCH)
{
    uint32_t *lanes = fresh(sizeof(vector), true);
    lanes[0] = 1;
    vector turned = __builtin_shufflevector(*(vector *)hide(lanes), (vector){0}, 1, 2, 3, 0);
    DECIDE(((uint32_t *)hide(&turned))[is_faulty ? 0 : 3] == 7);
}

FAULT(branch_on_truth_value, BRANCH)
{
    const int *number = fresh(sizeof *number, is_faulty);
    DECIDE(hide_size(*number < 5));
}

FAULT(branch_on_grown_part, BRANCH)
{
    char *bytes = hide(realloc(calloc(1, 16), 64));
    DECIDE(bytes[15 + is_faulty] == 7);
    free(bytes);
}

FAULT(branch_on_reallocated_part, BRANCH)
{
    char *bytes = hide(malloc(6000));
    bytes[5000] = 0;
    bytes = hide(realloc(hide(bytes), 300000));
    DECIDE(bytes[5000 + is_faulty] == 7);
    free(bytes);
}

FAULT(branch_on_unread_part, BRANCH)
{
    char *bytes = fresh(16, true);
    int ends[2];
    if (!pipe(ends) && write(ends[1], "abc", 3) == 3 && read(ends[0], bytes, 16) == 3)
        DECIDE(bytes[2 + is_faulty] == 7);
}

FAULT(branch_on_failed_call, BRANCH)
{
    struct stat *status = fresh(sizeof *status, true);
    hide_size((size_t)stat(is_faulty ? "/no/such" : "/", status));
    DECIDE(status->st_size == 7);
}

FAULT(branch_on_moved_mapping, BRANCH)
{
    const size_t size = 1 << 16;
    int *old = mmap(NULL, 3 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    old[1] = *(int *)fresh(sizeof(int), true);
    int *moved = mremap(old, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, (char *)old + 2 * size);
    DECIDE(moved[is_faulty] == 7);
}

static void ignore(int number)
{
    hide_size((size_t)number);
}

FAULT(branch_after_signal, BRANCH)
{
    const int *number = fresh(sizeof *number, is_faulty);
    signal(SIGUSR2, ignore);
    raise(SIGUSR2);
    DECIDE(*number == 7);
}

FAULT(measure_unset_string, BRANCH)
{
    char *text = fresh(8, is_faulty);
    text[7] = 0;
    hide_size(strlen(hide(text)));
}

FAULT(compare_unset_string, BRANCH)
{
    hide_size((size_t)strncmp(fresh(8, is_faulty), hide("a"), hide_size(1)));
}

FAULT(allocate_unset_size, BRANCH)
{
    const size_t *size = fresh(sizeof *size, is_faulty);
    free(hide(malloc(*size & 8)));
}

FAULT(index_by_unset, "UninitValue")
{
    static const char table[256];
    const uint8_t *index = fresh(1, is_faulty);
    hide_size((size_t)((const char *)hide(table))[*index]);
}

FAULT(store_by_unset, "UninitValue")
{
    static char table[256];
    const uint8_t *index = fresh(1, is_faulty);
    WRITE(char, (char *)hide(table) + *index);
}

FAULT(call_by_unset, "UninitValue")
{
    const uintptr_t *number = fresh(sizeof *number, is_faulty);
    ((void (*)(void))((uintptr_t)act + *number - hide_size(*number)))();
}

FAULT(write_unset, "SyscallParam")
{
    hide_size((size_t)write(nowhere(), fresh(16, is_faulty), 16));
}

FAULT(write_padding, "SyscallParam")
{
    struct {
        char letter;
        long number;
    } *record = fresh(sizeof *record, is_faulty);
    record->letter = 'a';
    record->number = 1;
    hide_size((size_t)write(nowhere(), record, sizeof *record));
}

FAULT(gather_unset, "SyscallParam")
{
    struct iovec pieces[] = {{hide("set"), 3}, {fresh(4, is_faulty), 4}};
    hide_size((size_t)writev(nowhere(), pieces, 2));
}

FAULT(send_unset, "SyscallParam")
{
    int ends[2];
    if (!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends))
        hide_size((size_t)send(ends[0], fresh(4, is_faulty), 4, 0));
}

FAULT(open_unset_path, "SyscallParam")
{
    char *path = fresh(8, is_faulty);
    path[7] = 0;
    hide_size((size_t)open(path, O_RDONLY));
}

FAULT(seek_by_unset, "SyscallParam")
{
    const off_t *offset = fresh(sizeof *offset, is_faulty);
    hide_size((size_t)lseek(nowhere(), *offset, SEEK_SET));
}

/* The loader binds the function meanwhile. */
FAULT(branch_on_floating_argument, BRANCH)
{
    DECIDE((finite)(*(double *)fresh(sizeof(double), is_faulty)));
}

/* Compilers double by adding, as when they move a bit-field up. */
FAULT(branch_on_doubled_bits, BRANCH)
{
    unsigned bits = *(unsigned *)fresh(sizeof bits, true) & 3;
    DECIDE(hide_size(bits + bits) & (is_faulty ? 2 : 1));
}

FAULT(branch_beside_truth_value, BRANCH)
{
    DECIDE(hide_size(*(int *)fresh(sizeof(int), true) > 5) & (is_faulty ? 1 : 2));
}
