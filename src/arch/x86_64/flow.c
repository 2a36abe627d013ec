/* The steps of instructions on general registers. */
#include "arch/x86_64/operands.h"

#define ALL_FLAGS term_flags(PERCH_FLAGS)
#define MNEMONIC(name) ZYDIS_MNEMONIC_##name

static struct term general(unsigned reg, size_t size)
{
    return term_in(PERCH_IN_REGISTER, reg, size);
}

static struct term term_of_register(ZydisRegister reg, size_t size)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(reg);
    if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM)
        return term_in(PERCH_IN_VECTOR, (unsigned)ZydisRegisterGetId(reg), size);
    if (x64_number_of(reg) == NO_REGISTER)
        return term_constant(0);
    return term_part(general(x64_number_of(reg), 0),
                     reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH, size);
}

/* Older vector instructions keep the upper part, but no compiler relies on that. */
static struct term overwritten_by(struct term term)
{
    if (term.datum.holder == PERCH_IN_VECTOR)
        term.datum.size = PERCH_LARGEST_DATUM;
    else if (term.datum.holder == PERCH_IN_REGISTER && term.datum.size == sizeof(uint32_t))
        term.datum.size = sizeof(uint64_t);
    return term;
}

static bool is_masked(const decoded_insn *insn)
{
    return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX &&
           insn->avx.mask.mode != ZYDIS_MASK_MODE_DISABLED &&
           insn->avx.mask.mode != ZYDIS_MASK_MODE_INVALID;
}

static void find_terms(const decoded_operand *operands, const struct insn_view *view,
                       struct x64_terms *out)
{
    const decoded_insn *insn = out->insn;
    unsigned accesses = 0;
    for (const decoded_operand *operand = operands; operand < operands + insn->operand_count;
         operand++) {
        struct term term = term_constant(0);
        if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK)
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            term = term_of_register(operand->reg.value, operand->size / 8U);
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            term = term_constant(operand->imm.value.u);
        else if (x64_is_access(insn, operand) && !is_masked(insn))
            term = term_of_access(view, accesses++);
        out->at[out->count++] = (struct x64_term){term, overwritten_by(term), operand};
        out->visible += operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    }
}

static bool is_stack_pointer(struct term term)
{
    return term.datum.holder == PERCH_IN_REGISTER && term.datum.number == RSP;
}

static void write_all(const struct x64_terms *terms, struct term from)
{
    for (const struct x64_term *term = terms->at; term < terms->at + terms->count; term++)
        if (term->operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            !is_stack_pointer(term->to)) {
            struct term whole = term_temporary(1, term->from.datum.size);
            flow_mix(terms->list, whole, from, NO_TERM);
            flow_copy(terms->list, term->to, whole);
        }
    if (flags_written_by(terms->insn))
        flow_mix(terms->list, ALL_FLAGS, from, NO_TERM);
}

void x64_flow_vaguely(const struct x64_terms *terms, enum perch_deed deed)
{
    struct term sum = NO_TERM;
    for (const struct x64_term *term = terms->at; term < terms->at + terms->count; term++) {
        if (!(term->operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) ||
            term->from.datum.holder == PERCH_IN_CONSTANT)
            continue;
        flow_add(terms->list, deed, term_temporary(0, 1), term->from, sum)->lane = 0;
        sum = term_temporary(0, 1);
    }
    write_all(terms, sum.datum.holder ? sum : term_constant(0));
}

static unsigned flags_tested_by(unsigned condition)
{
    static const uint8_t sets[] = {
        PERCH_FLAG_OTHER, PERCH_FLAG_CARRY, PERCH_FLAG_ZERO, PERCH_FLAG_CARRY | PERCH_FLAG_ZERO,
        PERCH_FLAG_SIGN,  PERCH_FLAG_OTHER, PERCH_FLAG_LESS, PERCH_FLAG_LESS | PERCH_FLAG_ZERO,
    };
    return sets[condition / 2 % 8];
}

static struct term hidden_memory(const struct x64_terms *terms)
{
    for (size_t i = terms->visible; i < terms->count; i++)
        if (terms->at[i].operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            return terms->at[i].from;
    return term_constant(0);
}

/* It keeps the operands' order, and sets the flags if the instruction does. */
static struct term calculate(const struct x64_terms *terms, enum perch_deed deed, struct term left,
                             struct term right)
{
    struct flow_list *list = terms->list;
    bool cancels =
        (deed == PERCH_FLOW_XOR || deed == PERCH_FLOW_SUBTRACT) && term_equals(left, right);
    bool is_logic = deed == PERCH_FLOW_AND || deed == PERCH_FLOW_OR || deed == PERCH_FLOW_XOR;
    if (cancels) {
        flow_define(list, ALL_FLAGS);
        return term_constant(0);
    }
    if (deed == PERCH_FLOW_SUBTRACT)
        flow_add(list, PERCH_FLOW_COMPARE, ALL_FLAGS, left, right);
    if (terms->insn->mnemonic == MNEMONIC(CMP))
        return NO_TERM;
    struct term result = flow_compute(list, 0, deed, left, right);
    if (deed != PERCH_FLOW_SUBTRACT && flags_written_by(terms->insn))
        flow_add(list, is_logic ? PERCH_FLOW_TEST : PERCH_FLOW_TEST_SUM, ALL_FLAGS, result,
                 NO_TERM);
    return result;
}

/* The stack pointer's change is one step, so that tools can tell it. */
static void operate(const struct x64_terms *terms, enum perch_deed deed, struct term left,
                    struct term right)
{
    bool adds = deed == PERCH_FLOW_ADD || deed == PERCH_FLOW_SUBTRACT;
    if (adds && is_stack_pointer(terms->at[0].to)) {
        flow_add(terms->list, deed, terms->at[0].to, left, right);
        flow_define(terms->list, ALL_FLAGS);
    } else {
        flow_copy(terms->list, terms->at[0].to, calculate(terms, deed, left, right));
    }
}

static void load_address(const struct x64_terms *terms, const struct insn *insn)
{
    if (!terms->at[1].operand)
        return;
    const ZydisDecodedOperandMem *mem = &terms->at[1].operand->mem;
    struct flow_list *list = terms->list;
    size_t size = MIN(terms->at[0].from.datum.size, terms->insn->address_width / 8U);
    struct term base = term_of_register(mem->base, size);
    struct term sum = term_constant(insn->target ?: (uint64_t)mem->disp.value);
    bool doubles = mem->index == mem->base && mem->scale == 1;
    if (mem->index != ZYDIS_REGISTER_NONE) {
        struct term scale = term_constant(doubles ? 1 : (uint64_t)__builtin_ctz(mem->scale));
        struct term index =
            flow_compute(list, 0, PERCH_FLOW_SHIFT_LEFT, term_of_register(mem->index, size), scale);
        sum = flow_compute(list, 0, PERCH_FLOW_ADD, index, sum);
    }
    if (base.datum.holder == PERCH_IN_CONSTANT || doubles)
        flow_copy(list, terms->at[0].to, sum);
    else
        flow_add(list, PERCH_FLOW_ADD, terms->at[0].to, base, sum);
}

static void test_bit(const struct x64_terms *terms)
{
    struct flow_list *list = terms->list;
    ZydisMnemonic mnemonic = terms->insn->mnemonic;
    struct term value = terms->at[0].from;
    struct term bit = term_temporary(1, value.datum.size);
    flow_copy(list, bit, term_constant(1));
    flow_compute(list, 1, PERCH_FLOW_SHIFT_LEFT, bit, terms->at[1].from);
    flow_mix(list, ALL_FLAGS, flow_compute(list, 0, PERCH_FLOW_AND, value, bit), NO_TERM);
    if (mnemonic == MNEMONIC(BTS))
        flow_add(list, PERCH_FLOW_OR, terms->at[0].to, value, bit);
    else if (mnemonic == MNEMONIC(BTR))
        flow_add(list, PERCH_FLOW_AND, terms->at[0].to, value,
                 flow_compute(list, 1, PERCH_FLOW_XOR, bit, term_constant(UINT64_MAX)));
}

/* With itself, sbb only spreads the carry. */
static void add_with_carry(const struct x64_terms *terms)
{
    struct term left = terms->at[0].from;
    struct term sum = term_temporary(0, left.datum.size);
    flow_mix(terms->list, sum, term_flags(PERCH_FLAG_CARRY), NO_TERM);
    if (terms->insn->mnemonic != MNEMONIC(SBB) || !term_equals(left, terms->at[1].from)) {
        flow_compute(terms->list, 0, PERCH_FLOW_MULTIPLY, sum, left);
        flow_compute(terms->list, 0, PERCH_FLOW_MULTIPLY, sum, terms->at[1].from);
    }
    flow_copy(terms->list, terms->at[0].to, sum);
    flow_add(terms->list, PERCH_FLOW_TEST_SUM, ALL_FLAGS, sum, NO_TERM);
}

/* It is taken to succeed. */
static void compare_and_swap(const struct x64_terms *terms)
{
    struct term place = terms->at[0].from;
    struct term expected = general(RAX, place.datum.size);
    flow_add(terms->list, PERCH_FLOW_COMPARE, ALL_FLAGS, expected, place);
    flow_copy(terms->list, overwritten_by(expected), place);
    flow_copy(terms->list, terms->at[0].to, terms->at[1].from);
}

/* Those that compare or load stop where no step can say. */
static void string_operation(const struct x64_terms *terms)
{
    const struct x64_term *at = terms->at;
    bool stores = at[0].operand && at[0].operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                  at[0].operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (stores && terms->insn->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPNE))
        flow_add(terms->list, PERCH_FLOW_REPEAT, NO_TERM, general(RCX, 8), NO_TERM)->condition =
            X64_IF_BACKWARD;
    if (stores)
        flow_copy(terms->list, at[0].to, at[1].from);
    else
        write_all(terms, term_constant(0));
}

static void branch(const struct x64_terms *terms, const struct insn *insn)
{
    struct flow_list *list = terms->list;
    unsigned condition = insn->detail[DETAIL_CONDITION];
    if (insn->begins_transaction)
        flow_define(list, general(RAX, 8));
    else if (insn->branch == BRANCH_CONDITIONAL)
        flow_add(list, PERCH_FLOW_DECIDE, NO_TERM,
                 condition == CONDITION_ON_RCX ? general(RCX, 8)
                                               : term_flags(flags_tested_by(condition)),
                 NO_TERM);
    if (insn->branch == BRANCH_INDIRECT_CALL || insn->branch == BRANCH_INDIRECT_JUMP)
        flow_add(list, PERCH_FLOW_ADDRESS, NO_TERM, terms->at[0].from, NO_TERM);
    if (insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL)
        flow_define(list, hidden_memory(terms));
}

/* Returns whether it is one that only moves data. */
static bool move(const struct x64_terms *terms)
{
    struct flow_list *list = terms->list;
    const struct x64_term *at = terms->at;
    switch (terms->insn->mnemonic) {
    case MNEMONIC(MOV):
    case MNEMONIC(MOVZX):
    case MNEMONIC(MOVNTI):
        flow_copy(list, at[0].to, at[1].from);
        return true;
    case MNEMONIC(MOVSX):
    case MNEMONIC(MOVSXD):
    case MNEMONIC(CBW):
    case MNEMONIC(CWDE):
    case MNEMONIC(CDQE):
        flow_add(list, PERCH_FLOW_EXTEND, term_temporary(0, at[0].from.datum.size), at[1].from,
                 NO_TERM);
        flow_copy(list, at[0].to, term_temporary(0, at[0].from.datum.size));
        return true;
    case MNEMONIC(XCHG):
        flow_copy(list, at[0].to, at[1].from);
        flow_copy(list, at[1].to, at[0].from);
        return true;
    case MNEMONIC(BSWAP):
    case MNEMONIC(MOVBE):
        flow_copy(list, at[0].to,
                  flow_swap_bytes(list, at[terms->visible - 1].from, at[0].from.datum.size));
        return true;
    case MNEMONIC(PUSH):
        flow_copy(list, hidden_memory(terms), at[0].from);
        return true;
    case MNEMONIC(POP):
        flow_copy(list, at[0].to, hidden_memory(terms));
        return true;
    case MNEMONIC(LEAVE):
        flow_copy(list, general(RBP, 8), hidden_memory(terms));
        return true;
    default:
        return false;
    }
}

/* 0 unless it combines its last two operands into its first. */
static enum perch_deed deed_of(const struct x64_terms *terms)
{
    switch (terms->insn->mnemonic) {
    case MNEMONIC(ADD):
        return PERCH_FLOW_ADD;
    case MNEMONIC(SUB):
        return PERCH_FLOW_SUBTRACT;
    case MNEMONIC(AND):
        return PERCH_FLOW_AND;
    case MNEMONIC(OR):
        return PERCH_FLOW_OR;
    case MNEMONIC(XOR):
        return PERCH_FLOW_XOR;
    case MNEMONIC(IMUL):
        return terms->visible > 1 ? PERCH_FLOW_MULTIPLY : 0;
    case MNEMONIC(SHL):
    case MNEMONIC(SHLX):
        return PERCH_FLOW_SHIFT_LEFT;
    case MNEMONIC(SHR):
    case MNEMONIC(SHRX):
        return PERCH_FLOW_SHIFT_RIGHT;
    case MNEMONIC(SAR):
    case MNEMONIC(SARX):
        return PERCH_FLOW_SHIFT_SIGNED;
    case MNEMONIC(ROR):
    case MNEMONIC(RORX):
        return PERCH_FLOW_ROTATE_RIGHT;
    default:
        return 0;
    }
}

static void count_zeros(const struct x64_terms *terms, enum perch_deed deed)
{
    flow_add(terms->list, deed, terms->at[0].to, terms->at[1].from, NO_TERM);
    flow_add(terms->list, PERCH_FLOW_TEST, ALL_FLAGS, terms->at[1].from, NO_TERM);
}

static void other_operation(const struct x64_terms *terms, const struct insn *insn)
{
    struct flow_list *list = terms->list;
    const struct x64_term *at = terms->at;
    const struct term ones = term_constant(UINT64_MAX);
    switch (terms->insn->mnemonic) {
    case MNEMONIC(LEA):
        return load_address(terms, insn);
    case MNEMONIC(CMP):
        return (void)calculate(terms, PERCH_FLOW_SUBTRACT, at[0].from, at[1].from);
    case MNEMONIC(TEST):
        return (void)calculate(terms, PERCH_FLOW_AND, at[0].from, at[1].from);
    case MNEMONIC(INC):
        return operate(terms, PERCH_FLOW_ADD, at[0].from, term_constant(1));
    case MNEMONIC(DEC):
        return operate(terms, PERCH_FLOW_SUBTRACT, at[0].from, term_constant(1));
    case MNEMONIC(NEG):
        return operate(terms, PERCH_FLOW_SUBTRACT, term_constant(0), at[0].from);
    case MNEMONIC(NOT):
        return operate(terms, PERCH_FLOW_XOR, at[0].from, ones);
    case MNEMONIC(ANDN):
        return operate(terms, PERCH_FLOW_AND,
                       flow_compute(list, 1, PERCH_FLOW_XOR, at[1].from, ones), at[2].from);
    case MNEMONIC(ROL):
        return operate(terms, PERCH_FLOW_ROTATE_RIGHT, at[0].from,
                       flow_compute(list, 1, PERCH_FLOW_SUBTRACT, term_constant(0), at[1].from));
    case MNEMONIC(CWD):
    case MNEMONIC(CDQ):
    case MNEMONIC(CQO):
        return operate(terms, PERCH_FLOW_SHIFT_SIGNED, at[1].from, ones);
    case MNEMONIC(ADC):
    case MNEMONIC(SBB):
        return add_with_carry(terms);
    case MNEMONIC(BT):
    case MNEMONIC(BTC):
    case MNEMONIC(BTR):
    case MNEMONIC(BTS):
        return test_bit(terms);
    case MNEMONIC(BSF):
    case MNEMONIC(TZCNT):
        return count_zeros(terms, PERCH_FLOW_COUNT_LOW_ZEROS);
    case MNEMONIC(BSR):
    case MNEMONIC(LZCNT):
        return count_zeros(terms, PERCH_FLOW_COUNT_HIGH_ZEROS);
    case MNEMONIC(CMPXCHG):
        return compare_and_swap(terms);
    case MNEMONIC(CPUID): /* most leaves ignore ecx */
        return write_all(terms, term_constant(0));
    case MNEMONIC(SHLD):
    case MNEMONIC(SHRD):
    case MNEMONIC(BEXTR):
    case MNEMONIC(BZHI):
    case MNEMONIC(PDEP):
    case MNEMONIC(PEXT):
    case MNEMONIC(CMPXCHG16B):
        return x64_flow_vaguely(terms, PERCH_FLOW_BLUR);
    default:
        return x64_flow_vaguely(terms, PERCH_FLOW_MIX);
    }
}

static void move_if(const struct x64_terms *terms, unsigned condition)
{
    const struct x64_term *at = terms->at;
    struct perch_flow *step =
        flow_add(terms->list, PERCH_FLOW_SELECT, at[0].to, at[1].from, at[0].from);
    step->condition = (uint8_t)condition;
    step->tested = (uint8_t)flags_tested_by(condition);
}

static void set_if(const struct x64_terms *terms, unsigned condition)
{
    struct term truth = term_temporary(0, 1);
    flow_mix(terms->list, truth, term_flags(flags_tested_by(condition)), NO_TERM);
    flow_add(terms->list, PERCH_FLOW_AND, terms->at[0].to, truth, term_constant(1));
}

void x64_flow(const struct insn *insn, const struct insn_view *view, struct flow_list *out)
{
    decoded_insn decoded;
    decoded_operand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct x64_terms terms = {.insn = &decoded, .list = out};
    if (!x64_decode_fully(insn, &decoded, operands) || decoded.mnemonic == MNEMONIC(NOP))
        return;
    find_terms(operands, view, &terms);
    flow_add_addresses(out, view, RSP);
    ZydisInstructionCategory category = decoded.meta.category;
    unsigned condition = decoded.opcode % 16;
    if (insn->branch != BRANCH_NONE)
        branch(&terms, insn);
    else if (is_masked(&decoded))
        write_all(&terms, term_constant(0));
    else if (view->uses_vectors)
        x64_flow_of_vectors(&terms);
    else if (category == ZYDIS_CATEGORY_STRINGOP)
        string_operation(&terms);
    else if (category == ZYDIS_CATEGORY_CMOV)
        move_if(&terms, condition);
    else if (category == ZYDIS_CATEGORY_SETCC)
        set_if(&terms, condition);
    else if (deed_of(&terms) == PERCH_FLOW_ADD && term_equals(terms.at[0].from, terms.at[1].from))
        operate(&terms, PERCH_FLOW_SHIFT_LEFT, terms.at[0].from, term_constant(1));
    else if (deed_of(&terms))
        operate(&terms, deed_of(&terms), terms.at[terms.visible - 2].from,
                terms.at[terms.visible - 1].from);
    else if (!move(&terms))
        other_operation(&terms, insn);
}
