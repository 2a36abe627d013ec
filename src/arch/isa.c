#include "arch/isa.h"

const struct isa *isa_of(uint16_t elf_machine)
{
    static const struct isa *const known[] = {&isa_x86_64, &isa_aarch64};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i]->elf_machine == elf_machine)
            return known[i];
    return NULL;
}
