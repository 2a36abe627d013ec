/* How changes to generated code are found. */
#pragma once

enum jit_mode {
    JIT_INFER,   /* permissions, promises and the screen are guards */
    JIT_CHECK,   /* nothing is */
    JIT_BARRIER, /* barriers replace the screen, which a program can notice */
    JIT_PAGES,   /* likewise, and a write drops all translations of its page; for comparison */
};
