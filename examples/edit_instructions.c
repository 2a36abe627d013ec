/* Mutates the additions of a function, to see whether its tests notice. Each is made a subtraction,
 * or with `skip` left out, or with `repeat` done twice:
 *     perch run -t ./edit_instructions.so,function=deposit,skip -- ./bank_test
 * Machine code is the one thing for which a tool has to know the CPU. */
#include <perch/tool.h>

#include <string.h>

static const char *name;
static bool skips;
static bool repeats;

/* These two turn the addition of a register into a subtraction, and are false for all else. */
static bool negate_x86_64(uint8_t *code)
{
    uint8_t *opcode = code + ((code[0] & 0xf0) == 0x40);
    bool depends_on_address = (opcode[1] & 0xc7) == 0x05;
    bool adds = *opcode == 0x01 || *opcode == 0x03;
    *opcode |= 0x28;
    return adds && !depends_on_address;
}

static bool negate_aarch64(uint8_t *code)
{
    bool adds = (code[3] & 0x5f) == 0x0b;
    code[3] |= 0x40;
    return adds;
}

static void mutate(struct perch_insn *insn)
{
    perch_addr address = perch_insn_address(insn);
    struct perch_module *module = perch_module_at(perch_insn_process(insn), address);
    const struct perch_function *function = perch_function_at(module, address);
    if (!function || strcmp(function->name, name) != 0)
        return;

    uint8_t code[16] = {0};
    size_t size = perch_insn_size(insn);
    memcpy(code, perch_insn_bytes(insn), size);
    if (!(strcmp(perch_cpu(), "x86_64") ? negate_aarch64 : negate_x86_64)(code))
        return;
    if (skips)
        perch_remove(insn);
    else if (repeats)
        perch_insert(insn, perch_insn_bytes(insn), size);
    else
        perch_replace(insn, code, size);
}

void perch_tool_start(void)
{
    name = perch_option("function");
    skips = perch_option("skip");
    repeats = perch_option("repeat");
    if (!name)
        perch_fail("give function=NAME", "there is no function to edit");
    perch_on_insn(mutate);
}
