/* How changes to generated code are found. */
#pragma once

enum jit_mode {
    JIT_INFER,
    JIT_CHECK, /* no barriers */
    JIT_PAGES, /* a write drops all translations of its page; for comparison */
};
