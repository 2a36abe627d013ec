#include "arch/isa.h"

#include <string.h>

static const struct isa *const known[] = {&isa_x86_64, &isa_aarch64};

const struct isa *isa_of(uint16_t elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i]->elf_machine == elf_machine)
            return known[i];
    return NULL;
}

const struct isa *isa_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcmp(known[i]->name, name))
            return known[i];
    return NULL;
}
