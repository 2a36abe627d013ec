/* How changes to generated code are found. */
#pragma once

enum jit_mode {
    JIT_INFER,   /* permissions and promises are guards */
    JIT_CHECK,   /* nothing is */
    JIT_BARRIER, /* barriers are too, which a program can notice */
    JIT_PAGES,   /* likewise, and a write drops all translations of its page; for comparison */
};
