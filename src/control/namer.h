/* Puts the symbols and source lines of translated code into the trace, so that it reads after
 * the binaries are gone. Parsing them can take seconds, so a thread of its own does it, with all
 * signals blocked; no call but namer_finish waits for that thread. */
#pragma once

#include "trace/writer.h"

struct namer;

MUST_USE struct error *namer_start(struct trace_writer *writer, struct namer **out);

/* Before any module is added: no names are wanted, so no file is read. */
void namer_mute(struct namer *namer);

/* Names all that is still queued, and frees the namer. */
void namer_finish(struct namer *namer);

/* Takes over `file`: the module's ELF file, or -1 for none. `root` is the target's root directory,
 * for separate debug files, and stays the caller's. A file with another build id is ignored. */
void namer_add_module(struct namer *namer, const struct trace_module *module, int file, int root);

/* Asks for the names of some code of a module. Nothing is written twice. */
void namer_add_code(struct namer *namer, uint32_t module, struct range code);

/* No more of its code will be asked for. */
void namer_drop_module(struct namer *namer, uint32_t module);
