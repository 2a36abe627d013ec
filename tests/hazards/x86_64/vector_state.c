/* No bit changes in the x87, SSE, AVX, AVX-512 or AMX registers, or in the rounding modes, as
 * far as this CPU has them. */
#include "cpu.h"

#include <cpuid.h>
#include <stdlib.h>

enum component {
    X87 = 0,
    SSE = 1,
    AVX = 2,
    OPMASK = 5,
    ZMM_UPPER = 6,
    ZMM_EXTRA = 7,
    TILE_CONFIG = 17,
    TILE_DATA = 18,
};

enum {
    XSAVE_LEAF = 0xd,
    X87_ROUND_UP = 0x0b7f,
    SSE_ROUND_TO_ZERO = 0x7f80,
};

struct xsave {
    uint16_t control, status, tags, last_opcode;
    uint64_t last_instruction, last_operand;
    uint32_t mxcsr, mxcsr_mask;
    uint8_t registers[8 * 16 + 16 * 16];
    uint8_t unused[96];
    uint64_t components;
};

struct tile_config {
    uint8_t palette, unused[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
};

void branch_with_state(const struct xsave *pattern, struct xsave *before, struct xsave *after,
                       struct xsave *own, uint32_t mask);

static struct xsave *pattern, *before, *after, *own;
static uint32_t mask;
static size_t size;

static uint32_t usable_components(void)
{
    uint32_t enabled, high;
    __asm__("xgetbv" : "=a"(enabled), "=d"(high) : "c"(0));
    uint32_t wanted =
        1 << X87 | 1 << SSE | 1 << AVX | 1 << OPMASK | 1 << ZMM_UPPER | 1 << ZMM_EXTRA;
    if (syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, TILE_DATA) == 0)
        wanted |= 1 << TILE_CONFIG | 1 << TILE_DATA;
    return enabled & wanted;
}

static void fill_randomly(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random();
}

static void configure_tiles(struct tile_config *config)
{
    config->palette = 1;
    for (int tile = 0; tile < 8; tile++) {
        config->row_bytes[tile] = 64;
        config->rows[tile] = 16;
    }
}

static void make_pattern(void)
{
    *pattern = (struct xsave){
        .control = X87_ROUND_UP, .tags = 0xff, .mxcsr = SSE_ROUND_TO_ZERO, .components = mask};
    fill_randomly(pattern->registers, sizeof pattern->registers);
    for (unsigned component = AVX; component <= TILE_DATA; component++) {
        unsigned bytes, offset, unused;
        if (!(mask >> component & 1))
            continue;
        __cpuid_count(XSAVE_LEAF, component, bytes, offset, unused, unused);
        if (component == TILE_CONFIG)
            configure_tiles((struct tile_config *)((uint8_t *)pattern + offset));
        else
            fill_randomly((uint8_t *)pattern + offset, bytes);
    }
}

static void check_state(void)
{
    branch_with_state(pattern, before, after, own, mask);
    CHECK(after->control == X87_ROUND_UP && after->mxcsr == SSE_ROUND_TO_ZERO);

    /* A context switch does not keep these on every CPU. */
    after->last_opcode = before->last_opcode;
    after->last_instruction = before->last_instruction;
    after->last_operand = before->last_operand;
    CHECK(memcmp(before, after, size) == 0);
}

int main(void)
{
    unsigned largest, unused;
    __cpuid_count(XSAVE_LEAF, 0, unused, unused, largest, unused);
    size = largest;
    mask = usable_components();
    struct xsave **areas[] = {&pattern, &before, &after, &own};
    for (size_t i = 0; i < LENGTH(areas); i++)
        *areas[i] = hazard_map_guarded(size);

    make_pattern();
    hazard_must_trace("branch_with_state");
    hazard_repeat(check_state);
    return hazard_passed();
}
