/* Reads, writes and frees of what is not the program's. */
#include "faults.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

typedef uint8_t __attribute__((vector_size(16), aligned(1))) vector;
typedef uint32_t __attribute__((aligned(1))) loose_word;

static char *block(size_t size)
{
    return hide(calloc(1, hide_size(size)));
}

/* Frees it now if the program is faulty, and else at the end of the scope. */
#define FREED_EARLY(name, size)                                 \
    char *name = block(size);                                   \
    __attribute__((cleanup(free_at))) char *owned = hide(name); \
    if (is_faulty) {                                            \
        free(owned);                                            \
        owned = NULL;                                           \
    }

#define OWNED __attribute__((cleanup(free_at)))

static void free_at(void *place)
{
    free(*(void **)place);
}

FAULT(write_one_past, "InvalidWrite")
{
    OWNED char *bytes = block(10);
    WRITE(char, bytes + 9 + is_faulty);
}

FAULT(read_one_past, "InvalidRead")
{
    OWNED char *bytes = block(16);
    READ(char, bytes + 15 + is_faulty);
}

FAULT(write_one_before, "InvalidWrite")
{
    OWNED char *bytes = block(24);
    *(volatile char *)(bytes - is_faulty) = 0;
}

FAULT(read_word_before, "InvalidRead")
{
    OWNED char *bytes = block(24);
    READ(uint64_t, bytes - (is_faulty ? 8 : 0));
}

FAULT(loop_too_far, "InvalidWrite")
{
    OWNED int *numbers = hide(malloc(10 * sizeof *numbers));
    for (size_t i = 0; i < hide_size(10U + is_faulty); i++)
        numbers[i] = 7;
}

FAULT(write_astride_the_end, "InvalidWrite")
{
    OWNED char *bytes = block(10);
    WRITE(uint32_t, bytes + (is_faulty ? 8 : 4));
}

FAULT(read_astride_the_end, "InvalidRead")
{
    OWNED char *bytes = block(10);
    READ(loose_word, bytes + (is_faulty ? 7 : 5));
}

FAULT(write_vector_past, "InvalidWrite")
{
    OWNED char *bytes = block(32);
    *(volatile vector *)(bytes + (is_faulty ? 32 : 16)) = (vector){1};
}

FAULT(read_double_past, "InvalidRead")
{
    OWNED char *bytes = block(16);
    DECIDE(*(volatile double *)(bytes + (is_faulty ? 16 : 8)) > 1);
}

FAULT(use_empty_block, "InvalidWrite")
{
    OWNED char *bytes = block(!is_faulty);
    WRITE(char, bytes);
}

FAULT(write_past_large_block, "InvalidWrite")
{
    OWNED char *bytes = block(1 << 20);
    WRITE(char, bytes + (1 << 20) - !is_faulty);
}

FAULT(write_past_aligned_block, "InvalidWrite")
{
    OWNED char *bytes = hide(aligned_alloc(256, 256));
    WRITE(char, bytes + 255 + is_faulty);
}

FAULT(write_past_posix_block, "InvalidWrite")
{
    OWNED void *bytes = NULL;
    if (!posix_memalign(&bytes, 64, 100))
        WRITE(char, (char *)hide(bytes) + 99 + is_faulty);
}

FAULT(read_past_shrunk_block, "InvalidRead")
{
    OWNED char *bytes = hide(realloc(block(100), 20));
    READ(char, bytes + 19 + is_faulty);
}

FAULT(read_past_duplicate, "InvalidRead")
{
    OWNED char *text = hide(strdup(hide("four")));
    READ(char, text + 4 + is_faulty);
}

FAULT(copy_string_too_long, "InvalidWrite")
{
    OWNED char *text = block(6U - is_faulty);
    hide(strcpy(text, hide("hello")));
}

FAULT(append_too_much, "InvalidWrite")
{
    OWNED char *text = block(7U - is_faulty);
    hide(strcat(strcpy(text, hide("abc")), hide("def")));
}

FAULT(copy_too_much, "InvalidWrite")
{
    OWNED char *bytes = block(20);
    hide(memcpy(bytes, hide("abcdefghijklmnopqrstuvwxyz"), hide_size(20U + is_faulty)));
}

FAULT(copy_from_too_far, "InvalidRead")
{
    OWNED char *bytes = block(20);
    char copy[32];
    hide(memmove(copy, bytes, hide_size(20U + is_faulty)));
}

FAULT(set_too_much, "InvalidWrite")
{
    OWNED char *bytes = block(100);
    hide(memset(bytes, 1, hide_size(100U + is_faulty)));
}

FAULT(measure_unterminated, "InvalidRead")
{
    OWNED char *text = block(8);
    hide_size(strlen(hide(memset(text, 'x', 7U + is_faulty))));
}

FAULT(search_too_far, "InvalidRead")
{
    OWNED char *bytes = block(40);
    hide(memchr(bytes, 'x', hide_size(40U + is_faulty)));
}

FAULT(copy_wide_string_too_long, "InvalidWrite")
{
    OWNED char *text = block((4U - is_faulty) * sizeof(wchar_t));
    hide(wcscpy(hide(text), hide(L"abc")));
}

FAULT(print_too_much, "InvalidWrite")
{
    OWNED char *text = block(6U - is_faulty);
    hide_size((size_t)sprintf(text, "%zu", hide_size(12345)));
}

FAULT(read_into_too_little, "SyscallParam")
{
    OWNED char *bytes = block(16);
    int file = open("/dev/null", O_RDONLY);
    hide_size((size_t)read(file, bytes, hide_size(16U + is_faulty)));
    close(file);
}

FAULT(write_out_freed, "SyscallParam")
{
    FREED_EARLY(bytes, 16);
    int file = open("/dev/null", O_WRONLY);
    hide_size((size_t)write(file, bytes, 16));
    close(file);
}

FAULT(read_freed, "InvalidRead")
{
    FREED_EARLY(bytes, 64);
    READ(int, bytes + 32);
}

FAULT(write_freed, "InvalidWrite")
{
    FREED_EARLY(bytes, 64);
    WRITE(short, bytes + 40);
}

FAULT(read_freed_much_later, "InvalidRead")
{
    FREED_EARLY(bytes, 64);
    for (int i = 0; i < 5000; i++)
        free(block(64));
    READ(char, bytes);
}

FAULT(read_large_freed, "InvalidRead")
{
    FREED_EARLY(bytes, 1 << 20);
    READ(char, bytes + 500000);
}

FAULT(add_atomically_to_freed, "InvalidRead")
{
    FREED_EARLY(bytes, 64);
    hide_size(__atomic_load_n((size_t *)hide(bytes + 32), __ATOMIC_SEQ_CST));
}

FAULT(compare_freed, "InvalidRead")
{
    FREED_EARLY(text, 8);
    hide_size((size_t)strcmp(text, hide("")));
}

FAULT(read_after_realloc, "InvalidRead")
{
    char *old = block(32);
    OWNED char *moved = hide(realloc(hide(old), 40));
    READ(char, is_faulty ? old : moved);
}

FAULT(read_after_large_realloc, "InvalidRead")
{
    char *old = block(10000);
    OWNED char *moved = hide(realloc(hide(old), 20000));
    READ(char, (is_faulty ? old : moved) + 100);
}

FAULT(follow_freed_link, "InvalidRead")
{
    void **node = hide(block(sizeof *node));
    void *next = *node;
    free(hide(node));
    hide(is_faulty ? *node : next);
}

static void *write_to(void *bytes)
{
    WRITE(char, bytes);
    return NULL;
}

FAULT(write_freed_in_thread, "InvalidWrite")
{
    FREED_EARLY(bytes, 64);
    pthread_t thread;
    pthread_create(&thread, NULL, write_to, bytes + 20);
    pthread_join(thread, NULL);
}

static char *volatile for_handler;

static void read_in_handler(int number)
{
    READ(char, for_handler + number);
}

FAULT(read_freed_in_handler, "InvalidRead")
{
    FREED_EARLY(bytes, 64);
    for_handler = bytes;
    signal(SIGUSR1, read_in_handler);
    raise(SIGUSR1);
}

static sigjmp_buf escape;

static void leave(int number)
{
    siglongjmp(escape, number);
}

FAULT(read_unmapped, "InvalidRead")
{
    char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    if (is_faulty)
        munmap(page, 4096);
    if (!sigsetjmp(escape, true))
        READ(char, page);
    signal(SIGSEGV, SIG_DFL);
}

FAULT(free_twice, "InvalidFree")
{
    char *bytes = block(8);
    free(hide(bytes));
    free(hide(is_faulty ? bytes : NULL));
}

FAULT(free_the_middle, "InvalidFree")
{
    OWNED char *bytes = block(64);
    free(hide(is_faulty ? bytes + 16 : NULL));
}

FAULT(free_the_stack, "InvalidFree")
{
    char local[32] = {0};
    free(hide(is_faulty ? local : NULL));
}

FAULT(free_a_variable, "InvalidFree")
{
    static char variable[32];
    free(hide(is_faulty ? variable : NULL));
}

FAULT(reallocate_freed, "InvalidFree")
{
    char *bytes = block(8);
    free(hide(is_faulty ? bytes : NULL));
    free(hide(realloc(bytes, 16)));
}

FAULT(free_after_realloc, "InvalidFree")
{
    char *old = block(8);
    OWNED char *moved = hide(realloc(hide(old), 16));
    free(hide(is_faulty ? old : NULL));
}

FAULT(use_more_than_is_usable, "InvalidWrite")
{
    OWNED char *bytes = block(13);
    WRITE(char, bytes + malloc_usable_size(bytes) - !is_faulty);
}

FAULT(copy_onto_itself, "Overlap")
{
    OWNED char *bytes = strcpy(block(32), "some text");
    hide(strcpy(hide(bytes), hide(bytes + (is_faulty ? 1 : 20))));
}

FAULT(ask_for_negative_size, "FishyValue")
{
    free(hide(malloc(hide_size(is_faulty ? (size_t)-8 : 8))));
}

FAULT(write_from_nowhere, "SyscallParam")
{
    int ends[2];
    hide_size((size_t)pipe(ends));
    hide_size((size_t)write(ends[1], hide(is_faulty ? (void *)16 : ends), 4));
}
