#include "tool/builtin.h"

#include "builtin_list.h"

#define EMBED(name, path)                                                                \
    __asm__(".pushsection .rodata\n"                                                     \
            ".balign 16\n"                                                               \
            "builtin_" #name "_start: .incbin \"" path "\"\n"                            \
            "builtin_" #name "_end:\n"                                                   \
            ".popsection");                                                              \
    __attribute__((visibility("hidden"))) extern const uint8_t builtin_##name##_start[], \
        builtin_##name##_end[];

#define DESCRIBE(name, path) {#name, builtin_##name##_start, builtin_##name##_end},

EACH_BUILTIN_TOOL(EMBED)

const struct builtin_tool builtin_tools[] = {EACH_BUILTIN_TOOL(DESCRIBE){0}};
