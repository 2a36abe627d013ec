/* A program with one of each thing that makes naming code hard. It says where its ELF header is,
 * and waits for the end of its input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline, used))

extern const char elf_header[] __asm__("__ehdr_start");

int with_aliases(int value);
int picked(int value);
void unsized(void);
void with_label(void);
void discarded(void);

KEEP int with_aliases(int value)
{
    return 3 * value + 1;
}

int internal_alias(int value) __asm__("__alias") __attribute__((alias("with_aliases")));
int weak_alias(int value) __attribute__((weak, alias("with_aliases")));
static int local(int value) __attribute__((used, alias("with_aliases")));

KEEP static int hidden_choice(int value)
{
    return value / 7;
}

KEEP static int (*pick(void))(int)
{
    return hidden_choice;
}

int picked(int value) __attribute__((ifunc("pick")));

__asm__(".pushsection .text.assembly, \"ax\", @progbits\n"
        ".globl unsized, with_label, bare\n"
        "unsized: .cfi_startproc; nop; nop; ret; .cfi_endproc\n"
        "private_neighbour: .cfi_startproc; ret; .cfi_endproc\n"
        ".type with_label, @function\n"
        "with_label: nop\n"
        "inner_label: nop; ret\n"
        ".size with_label, . - with_label\n"
        "bare: ret\n"
        ".popsection\n");

static inline int inlined(const char *text)
{
    return (int)strlen(text) * 5;
}

int main(int argc, char **argv)
{
    /* Both calling a function and taking its address puts its stub in .plt.got. */
    void (*volatile release)(void *) = free;
    release(strdup(argv[0]));
    free(realpath(argv[0], NULL));

    unsized();
    with_label();
    int sum = with_aliases(argc) + picked(argc) + inlined(argv[0]);
    if (printf("%p %d\n", (const void *)elf_header, sum) < 0 || fflush(stdout) != 0)
        return EXIT_FAILURE;
    return getchar() == EOF ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* With --gc-sections its lines move to address 0, and reach from there over the live code. */
#line 1 "discarded.c"
void discarded(void)
{
    __asm__(".fill 0x1100, 1, 0x90");
    __asm__(".fill 0x100, 1, 0x90");
    __asm__(".fill 0x100, 1, 0x90");
    __asm__(".fill 0x4000, 1, 0x90");
}
