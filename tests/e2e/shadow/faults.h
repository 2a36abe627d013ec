/* Small programs with one fault each, and without it. The first argument chooses one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `kinds` are those of the errors that it has when it is faulty. */
void fault_register(const char *name, const char *kinds, void (*program)(bool is_faulty));

/* The compiler knows nothing of what these do. */
void *hide(const void *pointer);
size_t hide_size(size_t size);
void act(void);

#ifdef __cplusplus
}
#endif

#define FAULT(name, kinds)                                         \
    static void name(bool is_faulty);                              \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        fault_register(#name, kinds, name);                        \
    }                                                              \
    static void name(bool is_faulty)

#define READ(type, pointer) hide_size((size_t) * (volatile const type *)(pointer))
#define WRITE(type, pointer) (*(volatile type *)(pointer) = 1)
#define DECIDE(condition) ((condition) ? act() : (void)0, (void)hide(NULL))
