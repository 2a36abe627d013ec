// One of each thing that makes finding a function, a line or a marker hard. The tests find lines by
// the words in their comments.
#define _SDT_HAS_SEMAPHORES 1

#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/sdt.h>

#define KEEP __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))

volatile int sink;
long total;
unsigned short shop_sale_semaphore __attribute__((section(".probes")));
unsigned short shop_open_semaphore __attribute__((section(".probes")));

namespace shop
{
struct Till {
    void add(char *name);
    void add(const char *name);
    int operator*(int factor);
    std::string label();
};

KEEP void Till::add(char *name)
{
    sink = name[0];
}

KEEP void Till::add(const char *name)
{
    sink = name[1];
}

KEEP int Till::operator*(int factor)
{
    return sink * factor;
}

KEEP std::string Till::label()
{
    return {};
}

template <typename Number> KEEP Number twice(Number value) // instantiated
{
    return value + value;
}

template int twice(int);
template long twice(long);
} // namespace shop

extern "C" {
KEEP int with_aliases(int value)
{
    return 3 * value + 1;
}

int other_name(int value) __attribute__((alias("with_aliases")));

KEEP static int (*pick())(int)
{
    return with_aliases;
}

int picked(int value) __attribute__((ifunc("pick")));

KEEP __attribute__((cold)) void complain(int value)
{
    sink = -value;
}

INLINE void note(int value)
{
    // clang-format off
    sink = value; sink = 1; // inlined
    // clang-format on
}

KEEP void repeat(int count)
{
    for (int i = 0; i < count; i++) // loop
        sink = i;
    // clang-format off
    note(count); sink = 2; note(3); // caller
    // clang-format on
}

KEEP void split(int value)
{
    // clang-format off
    if (sink == value) { complain(value); sink = 4; complain(5); } // split
    // clang-format on
    note(value);
}

KEEP void sell(short amount, const unsigned char *code)
{
    STAP_PROBE(shop, open);
    STAP_PROBE4(shop, sale, amount, -7, code[3], total);
}
}

#define GO_FUNCTION(name) \
    ".globl " name "\n.type " name ", %function\n" name ": ret\n.size " name ", . - " name "\n"

__asm__(".pushsection .text.go, \"ax\", %progbits\n" GO_FUNCTION("main.work")
            GO_FUNCTION("main.cold") GO_FUNCTION("\"main.(*T).run\"")
                GO_FUNCTION("\"main.(*BigT).run\"") "local_label: ret\n.popsection\n");

int main(int argc, char **argv)
{
    repeat(argc + 4);
    split(argc);
    return puts(argv[0]) + picked(argc) < 0;
}
