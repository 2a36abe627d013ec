/* The references to data that a tool has added to a trace. */
#pragma once

#include "trace/reader.h"

struct reference_visitor {
    /* Returns whether to go on. */
    bool (*visit)(void *context, uint32_t thread, addr_t pc, addr_t address);
    void *context;
};

/* What is damaged is left out. */
void references_read(const struct trace *trace, struct reference_visitor visitor);
