#include "arch/x86_64/encode.h"

enum {
    PREFIX_CS = 0x2e,
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_16_BITS = 0x66,
    REX = 0x40,
    REX_W = 0x08,
    ESCAPE = 0x0f00, /* in an opcode: a two-byte one */
    MODRM_REGISTER = 0xc0,
    RM_SIB = 4,
    RM_NO_BASE = 5,
};

enum width {
    BITS_8,
    BITS_16,
    BITS_32, /* or whatever the opcode implies */
    BITS_64,
};

static enum width width_of(size_t size)
{
    return (enum width)__builtin_ctzll(size);
}

struct code {
    uint8_t bytes[16];
    size_t size;
};

static void put(struct code *code, uint64_t value, size_t size)
{
    memcpy(code->bytes + code->size, &value, size);
    code->size += size;
}

static void finish(struct emitter *e, const struct code *code)
{
    emit_instruction(e, code->bytes, code->size);
}

static void simple(struct emitter *e, uint64_t bytes, size_t size)
{
    struct code code = {0};
    put(&code, bytes, size);
    finish(e, &code);
}

static unsigned high_bit(unsigned reg)
{
    return reg != NO_REG && reg >= R8;
}

static void put_opcode(struct code *code, enum width width, unsigned opcode, unsigned reg,
                       unsigned index, unsigned base)
{
    unsigned rex = high_bit(reg) << 2 | high_bit(index) << 1 | high_bit(base);
    if (width == BITS_16)
        put(code, PREFIX_16_BITS, 1);
    if (width == BITS_64)
        rex |= REX_W;
    if (rex || width == BITS_8)
        put(code, REX | rex, 1);
    if (opcode >= ESCAPE)
        put(code, opcode >> 8, 1);
    put(code, opcode, 1);
}

static void with_register(struct emitter *e, enum width width, unsigned opcode, unsigned reg,
                          unsigned rm)
{
    struct code code = {0};
    put_opcode(&code, width, opcode, reg, NO_REG, rm);
    put(&code, MODRM_REGISTER | (reg & 7) << 3 | (rm & 7), 1);
    finish(e, &code);
}

/* Code that has a register for the slot has no other in such an operand. */
static struct code encode_memory(const struct emitter *e, enum width width, unsigned opcode,
                                 unsigned reg, struct mem mem)
{
    struct code code = {0};
    if (mem.in_slot && e->base != NO_REGISTER)
        mem.base = e->base;
    else if (mem.in_slot)
        put(&code, PREFIX_GS, 1);
    put_opcode(&code, width, opcode, reg, mem.index, mem.base);

    bool has_base = mem.base != NO_REG;
    unsigned base = has_base ? mem.base & 7 : RM_NO_BASE;
    unsigned mod = 2;
    size_t displacement_size = 4;
    if (!has_base) {
        mod = 0;
    } else if (!mem.displacement && base != RM_NO_BASE) {
        mod = 0;
        displacement_size = 0;
    } else if (mem.displacement == (int8_t)mem.displacement) {
        mod = 1;
        displacement_size = 1;
    }

    bool has_sib = !has_base || base == RM_SIB || mem.index != NO_REG;
    put(&code, mod << 6 | (reg & 7) << 3 | (has_sib ? RM_SIB : base), 1);
    if (has_sib) {
        unsigned index = mem.index == NO_REG ? RM_SIB : mem.index & 7;
        put(&code, (unsigned)mem.shift << 6 | index << 3 | base, 1);
    }
    put(&code, (uint32_t)mem.displacement, displacement_size);
    return code;
}

static void with_memory(struct emitter *e, enum width width, unsigned opcode, unsigned reg,
                        struct mem mem)
{
    struct code code = encode_memory(e, width, opcode, reg, mem);
    finish(e, &code);
}

/* For the opcodes that hold a register in their low bits. */
static struct code encode_in_opcode(enum width width, unsigned opcode, unsigned reg)
{
    struct code code = {0};
    put_opcode(&code, width, opcode | (reg & 7), 0, NO_REG, reg);
    return code;
}

/* Ends the instruction with the distance from its end to the address. */
static void finish_relative(struct emitter *e, struct code *code, addr_t address, size_t size)
{
    put(code, address - (emit_address(e) + code->size + size), size);
    finish(e, code);
}

bool x64_reaches(const struct emitter *e, addr_t address)
{
    int64_t distance = (int64_t)(address - emit_address(e));
    return fits_32(distance) && fits_32(distance - MAX_OP_BYTES);
}

void cpu_move(struct emitter *e, unsigned to, unsigned from)
{
    with_register(e, BITS_64, 0x8b, to, from);
}

void x64_move16(struct emitter *e, enum reg to, enum reg from)
{
    with_register(e, BITS_16, 0x8b, to, from);
}

void x64_zero_extend8(struct emitter *e, enum reg to, enum reg from)
{
    with_register(e, from < RSP ? BITS_32 : BITS_64, ESCAPE | 0xb6, to, from);
}

void x64_zero_extend16(struct emitter *e, enum reg to, enum reg from)
{
    with_register(e, BITS_32, ESCAPE | 0xb7, to, from);
}

void x64_sign_extend16(struct emitter *e, enum reg to, enum reg from)
{
    with_register(e, BITS_64, ESCAPE | 0xbf, to, from);
}

void x64_absolute(struct emitter *e, enum reg to, uint64_t value)
{
    struct code code = encode_in_opcode(value > UINT32_MAX ? BITS_64 : BITS_32, 0xb8, to);
    put(&code, value, value > UINT32_MAX ? 8 : 4);
    finish(e, &code);
}

void cpu_constant(struct emitter *e, unsigned to, uint64_t value)
{
    struct code code = {0};
    if (value > UINT32_MAX && x64_reaches(e, value)) {
        put_opcode(&code, BITS_64, 0x8d, to, NO_REG, NO_REG);
        put(&code, (to & 7U) << 3 | RM_NO_BASE, 1);
        finish_relative(e, &code, value, 4);
        return;
    }
    x64_absolute(e, to, value);
}

void x64_load(struct emitter *e, enum reg to, struct mem from)
{
    with_memory(e, BITS_64, 0x8b, to, from);
}

void x64_lea(struct emitter *e, enum reg to, struct mem from)
{
    with_memory(e, BITS_64, 0x8d, to, from);
}

void x64_store(struct emitter *e, struct mem to, enum reg from)
{
    with_memory(e, BITS_64, 0x89, from, to);
}

void x64_store_constant8(struct emitter *e, struct mem to, uint8_t value)
{
    x64_store_constant(e, to, value, sizeof value);
}

void cpu_store_constant32(struct emitter *e, size_t offset, uint32_t value)
{
    x64_store_constant(e, in_slot(offset), (int32_t)value, sizeof value);
}

void x64_increment(struct emitter *e, struct mem word)
{
    with_memory(e, BITS_64, 0xff, 0, word);
}

void x64_decrement(struct emitter *e, struct mem word)
{
    with_memory(e, BITS_64, 0xff, 1, word);
}

void x64_decrement_register(struct emitter *e, enum reg reg)
{
    with_register(e, BITS_64, 0xff, 1, reg);
}

void x64_not(struct emitter *e, enum reg reg)
{
    with_register(e, BITS_64, 0xf7, 2, reg);
}

void x64_swap_bytes32(struct emitter *e, enum reg reg)
{
    struct code code = encode_in_opcode(BITS_32, ESCAPE | 0xc8, reg);
    finish(e, &code);
}

void x64_test(struct emitter *e, enum reg reg)
{
    with_register(e, BITS_64, 0x85, reg, reg);
}

void x64_test16(struct emitter *e, enum reg reg)
{
    with_register(e, BITS_16, 0x85, reg, reg);
}

void x64_push(struct emitter *e, enum reg reg)
{
    struct code code = encode_in_opcode(BITS_32, 0x50, reg);
    finish(e, &code);
}

void x64_push_constant(struct emitter *e, int32_t value)
{
    simple(e, 0x68 | (uint64_t)(uint32_t)value << 8, 5);
}

size_t cpu_encode_move(unsigned to, unsigned from, size_t size, uint8_t out[MAX_INSN_SIZE])
{
    struct code code = {0};
    put_opcode(&code, width_of(size), 0x8b, to, NO_REG, from);
    put(&code, MODRM_REGISTER | (to & 7) << 3 | (from & 7), 1);
    memcpy(out, code.bytes, code.size);
    return code.size;
}

void x64_push_from(struct emitter *e, struct mem from)
{
    with_memory(e, BITS_32, 0xff, 6, from);
}

void x64_pop(struct emitter *e, enum reg reg)
{
    struct code code = encode_in_opcode(BITS_32, 0x58, reg);
    finish(e, &code);
}

void x64_pop_to(struct emitter *e, struct mem to)
{
    with_memory(e, BITS_32, 0x8f, 0, to);
}

void x64_read_cs(struct emitter *e, enum reg to)
{
    with_register(e, BITS_32, 0x8c, 1, to);
}

void x64_read_ss(struct emitter *e, enum reg to)
{
    with_register(e, BITS_32, 0x8c, 2, to);
}

void x64_pushf(struct emitter *e)
{
    simple(e, 0x9c, 1);
}

void x64_lodsb(struct emitter *e)
{
    simple(e, 0xac, 1);
}

void x64_set_direction(struct emitter *e, bool is_backward)
{
    simple(e, is_backward ? 0xfd : 0xfc, 1);
}

void x64_rdtsc(struct emitter *e)
{
    simple(e, 0x310f, 2);
}

addr_t x64_skip_unless_bits(struct emitter *e, enum reg reg, uint8_t bits)
{
    const uint8_t test[] = {(uint8_t)(REX | reg >> 3), 0xf6, 0xc0 | (reg & 7), bits};
    emit_instruction(e, test, sizeof test);
    simple(e, 0x70 | IF_ZERO, 2);
    return emit_address(e);
}

void cpu_syscall_instruction(struct emitter *e)
{
    simple(e, 0x050f, X64_SYSCALL_SIZE);
}

void x64_ret(struct emitter *e)
{
    simple(e, 0xc3, 1);
}

void x64_iret(struct emitter *e)
{
    simple(e, 0xcf00 | REX | REX_W, 2);
}

void x64_nops(struct emitter *e, size_t size)
{
    static const uint64_t nops[] = {
        0, 0x90, 0x9066, 0x1f0f, 0x401f0f, 0x441f0f, 0x441f0f66, 0x801f0f, 0x841f0f,
    };
    while (size) {
        size_t part = MIN(size, COUNT_OF(nops) - 1);
        simple(e, nops[part], part);
        size -= part;
    }
}

void x64_call_register(struct emitter *e, enum reg reg)
{
    with_register(e, BITS_32, 0xff, 2, reg);
}

void x64_call_through(struct emitter *e, struct mem pointer)
{
    with_memory(e, BITS_32, 0xff, 2, pointer);
}

void x64_jump_through(struct emitter *e, struct mem pointer)
{
    with_memory(e, BITS_32, 0xff, 4, pointer);
}

void x64_operate(struct emitter *e, enum x64_operation operation, enum reg left, enum reg right)
{
    with_register(e, BITS_64, operation, left, right);
}

void x64_shift(struct emitter *e, enum x64_shift shift, enum reg reg, uint8_t amount)
{
    struct code code = {0};
    put_opcode(&code, BITS_64, 0xc1, 0, NO_REG, reg);
    put(&code, MODRM_REGISTER | shift << 3 | (reg & 7), 1);
    put(&code, amount, 1);
    finish(e, &code);
}

void x64_test_sized(struct emitter *e, struct mem left, enum reg right, size_t size)
{
    with_memory(e, width_of(size), size == 1 ? 0x84 : 0x85, right, left);
}

/* The opcode is that for a byte. */
static void with_constant(struct emitter *e, unsigned opcode, struct mem mem, int32_t value,
                          size_t size)
{
    struct code code =
        encode_memory(e, size == 1 ? BITS_32 : width_of(size), opcode + (size > 1), 0, mem);
    put(&code, (uint32_t)value, MIN(size, sizeof value));
    finish(e, &code);
}

void x64_test_constant(struct emitter *e, struct mem left, int32_t right, size_t size)
{
    with_constant(e, 0xf6, left, right, size);
}

void x64_store_constant(struct emitter *e, struct mem to, int32_t value, size_t size)
{
    with_constant(e, 0xc6, to, value, size);
}

void x64_compare_with_zero(struct emitter *e, struct mem left, size_t size)
{
    struct code code = encode_memory(e, width_of(size), size == 1 ? 0x80 : 0x83, 7, left);
    put(&code, 0, 1);
    finish(e, &code);
}

/* Of 64 bits, between registers. `second` is the one that the prefix names. */
static struct code encode_vex(unsigned map, unsigned prefix, unsigned opcode, unsigned reg,
                              unsigned second, unsigned rm)
{
    struct code code = {0};
    put(&code, 0xc4, 1);
    put(&code, (high_bit(reg) << 7 | high_bit(rm) << 5 | map) ^ 0xe0, 1);
    put(&code, 0x80 | (~second & 15) << 3 | prefix, 1);
    put(&code, opcode, 1);
    put(&code, MODRM_REGISTER | (reg & 7) << 3 | (rm & 7), 1);
    return code;
}

void x64_rotate_right(struct emitter *e, enum reg to, enum reg from, uint8_t amount)
{
    struct code code = encode_vex(3, 3, 0xf0, to, 0, from);
    put(&code, amount, 1);
    finish(e, &code);
}

void x64_extract_bits(struct emitter *e, enum reg to, enum reg from, enum reg mask)
{
    struct code code = encode_vex(2, 2, 0xf5, to, from, mask);
    finish(e, &code);
}

void x64_set_if(struct emitter *e, unsigned condition, enum reg to)
{
    with_register(e, BITS_8, ESCAPE | 0x90 | condition, 0, to);
}

void x64_lea32(struct emitter *e, enum reg to, struct mem from)
{
    with_memory(e, BITS_32, 0x8d, to, from);
}

void x64_load_sized(struct emitter *e, enum reg to, struct mem from, size_t size)
{
    unsigned narrow = ESCAPE | (size == 1 ? 0xb6 : 0xb7);
    with_memory(e, size == 8 ? BITS_64 : BITS_32, size < 4 ? narrow : 0x8b, to, from);
}

void cpu_read_at(struct emitter *e, unsigned to, addr_t address, size_t size)
{
    struct code code = {0};
    if (size < 4 || !x64_reaches(e, address)) {
        cpu_constant(e, to, address);
        x64_load_sized(e, to, at(to, 0), size);
        return;
    }
    put_opcode(&code, width_of(size), 0x8b, to, NO_REG, NO_REG);
    put(&code, (to & 7U) << 3 | RM_NO_BASE, 1);
    finish_relative(e, &code, address, 4);
}

void x64_store_sized(struct emitter *e, struct mem to, enum reg from, size_t size)
{
    with_memory(e, width_of(size), size == 1 ? 0x88 : 0x89, from, to);
}

void x64_load_thread_pointer(struct emitter *e, enum reg to)
{
    struct code load =
        encode_memory(e, BITS_64, 0x8b, to, (struct mem){.base = NO_REG, .index = NO_REG});
    struct code code = {{PREFIX_FS}, 1 + load.size};
    memcpy(code.bytes + 1, load.bytes, load.size);
    finish(e, &code);
}

void x64_read_fs_into_rcx(struct emitter *e)
{
    simple(e, 0xc1ae0f48f3, 5);
}

void x64_lahf(struct emitter *e)
{
    simple(e, 0x9f, 1);
}

void x64_sahf(struct emitter *e)
{
    simple(e, 0x9e, 1);
}

void x64_add_to_al(struct emitter *e, uint8_t amount)
{
    simple(e, 0x04U | (unsigned)amount << 8, 2);
}

void cpu_goto(struct emitter *e, addr_t destination)
{
    if (x64_reaches(e, destination)) {
        x64_branch(e, ALWAYS, aim_at(destination));
        return;
    }
    struct code code = {0};
    put(&code, 0x25ff, 6); /* jmp *0(%rip) */
    put(&code, destination, 8);
    finish(e, &code);
}

static bool fits_8(uint64_t value)
{
    return (int64_t)value == (int8_t)value;
}

addr_t x64_branch(struct emitter *e, unsigned condition, struct aim aim)
{
    struct code code = {0};
    bool is_near =
        aim.kind == AIM_KNOWN ? fits_8(aim.address - (emit_address(e) + 2)) : aim.kind == AIM_NEAR;
    if (is_near && condition != CALL) {
        put(&code, condition == ALWAYS ? 0xeb : 0x70 | condition, 1);
        finish_relative(e, &code, aim.address, 1);
        return emit_address(e) - 1;
    }

    /* Another CPU fetches an aligned quadword whole, so a link must lie within one.
     * Segment prefixes pad it there, and cost no decoding slot. */
    size_t opcode_size = condition < ALWAYS ? 2 : 1;
    while (aim.kind == AIM_LINK && (emit_address(e) + code.size + opcode_size) % 8 > 4)
        put(&code, PREFIX_CS, 1);

    if (condition < ALWAYS)
        put_opcode(&code, BITS_32, ESCAPE | 0x80 | condition, 0, NO_REG, NO_REG);
    else
        put(&code, condition == CALL ? 0xe8 : 0xe9, 1);
    finish_relative(e, &code, aim.address, 4);
    return emit_address(e) - 4;
}

bool cpu_land_site(uint8_t *site_memory, addr_t site, struct aim aim)
{
    size_t size = aim.kind == AIM_NEAR ? 1 : 4;
    uint64_t distance = aim.address - (site + size);
    memcpy(site_memory, &distance, size);
    return aim.kind != AIM_NEAR || fits_8(distance);
}

void cpu_link(uint8_t *site_memory, addr_t site, addr_t destination)
{
    _Atomic uint64_t *quadword = (_Atomic uint64_t *)(site_memory - site % 8);
    uint64_t value = atomic_load_explicit(quadword, memory_order_relaxed);
    uint32_t distance = (uint32_t)(destination - (site + 4));
    memcpy((uint8_t *)&value + site % 8, &distance, sizeof distance);
    atomic_store_explicit(quadword, value, memory_order_release);
}

addr_t cpu_skip(struct emitter *e)
{
    simple(e, 0xeb, 2);
    return emit_address(e);
}

void cpu_land(struct emitter *e, addr_t mark)
{
    addr_t distance = emit_address(e) - mark;
    if (distance > INT8_MAX)
        abort();
    *emit_memory(e, mark - 1) = (uint8_t)distance;
}

enum {
    LOOP = 0xe2,
    JRCXZ = 0xe3
};

/* These two branches only reach 127 bytes. Further, they go to a jump that hides in the operand of
 * the nop after them: 0f 1f 84 e9 <disp32> is a nop, and from its fourth byte on it is a jmp. */
static void branch_on_rcx(struct emitter *e, unsigned opcode, addr_t destination)
{
    struct code code = {0};
    if (fits_8(destination - (emit_address(e) + 2))) {
        put(&code, opcode, 1);
        finish_relative(e, &code, destination, 1);
        return;
    }
    simple(e, opcode | 3 << 8, 2);
    put(&code, 0xe9841f0f, 4);
    finish_relative(e, &code, destination, 4);
}

void x64_jump_if_rcx_zero(struct emitter *e, addr_t destination)
{
    branch_on_rcx(e, JRCXZ, destination);
}

/* Computes rcx, and branches over what comes next if it is zero. Returns false instead if `loop`
 * is to do both: that is one fast operation on AMD, and many on Intel. */
static bool test_with_jrcxz(struct emitter *e, struct mem address)
{
    bool has_fast_loop = __builtin_cpu_is("amd") && address.displacement < INT32_MAX;
    address.displacement += has_fast_loop;
    x64_lea(e, RCX, address);
    if (!has_fast_loop)
        simple(e, JRCXZ, 2);
    return !has_fast_loop;
}

void x64_jump_unless_zero(struct emitter *e, struct mem address, addr_t destination)
{
    if (!test_with_jrcxz(e, address)) {
        branch_on_rcx(e, LOOP, destination);
        return;
    }
    addr_t zero = emit_address(e);
    cpu_goto(e, destination);
    cpu_land(e, zero);
}

addr_t x64_skip_unless_zero(struct emitter *e, struct mem address)
{
    if (!test_with_jrcxz(e, address)) {
        simple(e, LOOP, 2);
        return emit_address(e);
    }
    addr_t zero = emit_address(e);
    addr_t mark = cpu_skip(e);
    cpu_land(e, zero);
    return mark;
}

void cpu_load(struct emitter *e, unsigned to, size_t offset)
{
    x64_load(e, to, in_slot(offset));
}

void cpu_store(struct emitter *e, size_t offset, unsigned from)
{
    x64_store(e, in_slot(offset), from);
}

addr_t cpu_jump(struct emitter *e, struct aim aim)
{
    return x64_branch(e, ALWAYS, aim);
}

addr_t cpu_call(struct emitter *e, struct aim aim)
{
    return x64_branch(e, CALL, aim);
}
