/* The target's processes and modules, with their functions and source lines.
 * Addresses are those at run time. Names come from the target, so print them by perch_escape. */
#ifndef PERCH_MODULE_H
#define PERCH_MODULE_H

#include <perch/base.h>

/* One address space: exec makes a new one. These handles, and the text that they give, stay valid
 * until the tool ends. */
struct perch_process;
struct perch_module;

PERCH_API int perch_process_id(const struct perch_process *process);

/* From 1, and another after an exec. Handlers have it from perch_process_number_of. */
PERCH_API uint32_t perch_process_number(const struct perch_process *process);
PERCH_API const char *perch_process_command(const struct perch_process *process);

/* False if some of it cannot be read, as after the detach event. */
PERCH_API bool perch_process_read(const struct perch_process *process, perch_addr address,
                                  void *out, size_t size);

/* The one that has code there, or had last; or NULL. */
PERCH_API struct perch_module *perch_module_at(const struct perch_process *process,
                                               perch_addr address);

/* A file that no process need have loaded, with a bias of 0. NULL if it is no 64-bit ELF file. */
PERCH_API struct perch_module *perch_module_open(const char *path);

/* NULL for one that was opened by its path. */
PERCH_API struct perch_process *perch_module_process(const struct perch_module *module);
PERCH_API const char *perch_module_path(const struct perch_module *module);

/* Returns where its code starts. */
PERCH_API perch_addr perch_module_code(const struct perch_module *module, perch_addr *end);

/* Its addresses minus those in its file. */
PERCH_API uint64_t perch_module_bias(const struct perch_module *module);

/* Whether the name stands for it: a path to its file, or a shell pattern for its path or its base
 * name. That may lack its ending, as in "libc", and "lib" too. NULL stands for any. */
PERCH_API bool perch_module_matches(const struct perch_module *module, const char *name);

struct perch_function {
    perch_addr start;
    perch_addr end;
    const char *symbol; /* as the linker has it */
    const char *name;   /* demangled, without parameters */
};

/* Visits the functions of which some name, mangled or not, fits the shell pattern: each once, in
 * the order of their addresses, and under that name. Returns how many. `visit` may be NULL.
 *
 * The pattern may have parameters, as in "Queue::push(char*)", or a version, as in
 * "glob@GLIBC_2.27". If it is some function's very name, it is taken literally. PLT stubs, the
 * resolvers of IFUNCs and the cold parts of functions are not found. */
PERCH_API size_t perch_module_functions(struct perch_module *module, const char *pattern,
                                        void (*visit)(const struct perch_function *, void *),
                                        void *context);

/* Visits the start of the function with this very symbol, or for an IFUNC of each that it may stand
 * for, with or without a symbol of its own. Returns how many; some may come twice. */
PERCH_API size_t perch_module_implementations(struct perch_module *module, const char *symbol,
                                              void (*visit)(perch_addr, void *), void *context);

/* The global or static variable there, described like a function; or NULL. It lasts until the next
 * call. */
PERCH_API const struct perch_function *perch_variable_at(const struct perch_process *process,
                                                         perch_addr address);

/* NULL if there is no symbol. The module may be NULL. */
PERCH_API const struct perch_function *perch_function_at(struct perch_module *module,
                                                         perch_addr address);

/* Visits where the line's code starts, once for each copy that the compiler has made of it. The
 * file is given by the last components of its path. Returns how many there are.
 *
 * These are places that the compiler has marked for debuggers, one in each function or inlined
 * copy. Where it has unrolled or duplicated the line within a function, the other copies are
 * missed. In an optimised template, GCC 12 marks only the first line. */
PERCH_API size_t perch_module_line(struct perch_module *module, const char *file, uint32_t line,
                                   void (*visit)(perch_addr, void *), void *context);

/* The source file, or NULL if there is no line information. The module may be NULL. */
PERCH_API const char *perch_line_at(struct perch_module *module, perch_addr address,
                                    uint32_t *line);

/* A function that the compiler has copied into another, and where that calls it. */
struct perch_inlined {
    const char *symbol;
    const char *name;
    const char *file; /* or NULL */
    uint32_t line;
};

/* Visits those at the address, the innermost first. The module may be NULL. */
PERCH_API void perch_inlined_at(struct perch_module *module, perch_addr address,
                                void (*visit)(const struct perch_inlined *, void *), void *context);

/* Where a marker's argument is: the sum of `offset`, `base` and `index` times `scale`, or the
 * memory at that sum. Registers have their numbers, or are -1. */
struct perch_marker_argument {
    int64_t offset;
    int32_t base;
    int32_t index;
    uint8_t scale;
    uint8_t size; /* in bytes; 0 if perch cannot tell where it is */
    bool is_signed;
    bool is_in_memory;
    uint32_t unused;
};

/* A static probe point of <sys/sdt.h>, also known as USDT. */
struct perch_marker {
    const char *provider;
    const char *name;
    perch_addr address;
    perch_addr semaphore; /* or 0 */
    size_t argument_count;
    const struct perch_marker_argument *arguments;
};

/* Visits all of them, and returns how many. */
PERCH_API size_t perch_module_markers(struct perch_module *module,
                                      void (*visit)(const struct perch_marker *, void *),
                                      void *context);

#endif
