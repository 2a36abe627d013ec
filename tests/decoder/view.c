/* `view CPU` reads one instruction to a line, in hex, and prints its view, as in
 * "reads 3 4; writes 4; store 8 at r4-8". Each instruction is at address 0x10000. */
#include "arch/isa.h"

#include <inttypes.h>
#include <stdio.h>

static const char *separator;

static void begin(const char *clause)
{
    printf("%s%s", separator, clause);
    separator = "; ";
}

static void print_registers(const char *clause, regset_t regs)
{
    if (regs)
        begin(clause);
    for (; regs; regs &= regs - 1)
        printf(" %d", __builtin_ctz(regs));
}

static void print_operand(const struct memory_operand *operand)
{
    static const char *const forms[] = {
        [INDEX_WHOLE] = "r", [INDEX_UNSIGNED_32] = "u", [INDEX_SIGNED_32] = "s"};
    begin(!operand->writes ? "load" : operand->reads ? "modify" : "store");
    if (operand->is_unknown) {
        printf(" somewhere");
        return;
    }
    printf(" %" PRIu32 " at %s%s", operand->size, operand->is_thread_relative ? "thread:" : "",
           operand->is_narrow ? "narrow:" : "");
    if (operand->base != NO_REGISTER)
        printf("r%d", operand->base);
    if (operand->index != NO_REGISTER)
        printf("+%s%d*%d", forms[operand->index_form], operand->index, 1 << operand->shift);
    printf("%+" PRId64, (int64_t)operand->displacement);
}

static void print_view(const struct insn_view *view)
{
    separator = "";
    print_registers("reads", view->reads);
    print_registers("writes", view->writes);
    for (size_t i = 0; i < view->operand_count; i++)
        print_operand(&view->operands[i]);
    print_registers("to", reg_bit(view->target_register));
    if (view->uses_vectors)
        begin("vectors");
    if (view->uses_thread_pointer)
        begin("thread");
    putchar('\n');
}

int main(int argc, char **argv)
{
    const struct isa *isa = argc == 2 ? isa_named(argv[1]) : NULL;
    if (!isa)
        return 2;
    for (char line[2 * MAX_INSN_SIZE + 2]; fgets(line, sizeof line, stdin);) {
        uint8_t code[MAX_INSN_SIZE];
        size_t size = 0;
        for (const char *hex = line; hex[0] && hex[1]; hex += 2)
            code[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
        struct insn insn;
        struct insn_view view;
        isa->decode((struct bytes){code, size}, 0x10000, &insn);
        isa->view(&insn, &view);
        print_view(&view);
    }
    return ferror(stdin) || fflush(stdout);
}
