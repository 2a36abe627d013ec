/* How changes to generated code are found. */
#pragma once

enum jit_mode {
    JIT_INFER,
    JIT_CHECK, /* writable code always checks itself */
    JIT_PAGES, /* a write drops all translations of its page; for comparison */
};
