/* The loader has already relocated the tool for the controller. So a word among its relocated
 * constants tells by its value what it stands for, on any CPU. */
#include "tool/image.h"

#include "arch/arch.h"
#include "arch/view.h"
#include "base/map.h"
#include "image/layout.h"
#include "runtime/image.h"
#include "runtime/imports.h"

#include <dlfcn.h>
#include <link.h>

#define NAME_OF(name) #name,
static const char *const imports[] = {EACH_IMPORT(NAME_OF)};

enum progress {
    BEING_CHECKED = 1,
    CHECKED,
};

/* Addresses here are the controller's own. */
struct tool_image {
    addr_t base;
    struct image_layout layout;
    VEC(struct range) constant; /* segments */
    struct range relocated;
    struct range writable; /* with that at its start */
    struct range unwind_table;
    struct map progress; /* by function */
};

static const uint8_t *own_memory(addr_t address)
{
    return (const uint8_t *)address; // NOLINT(performance-no-int-to-ptr)
}

static addr_t word_at(addr_t address)
{
    addr_t word;
    memcpy(&word, own_memory(address), sizeof word);
    return word;
}

static bool is_constant(const struct tool_image *image, addr_t address)
{
    vec_each (segment, &image->constant)
        if (range_has(*segment, address))
            return true;
    return range_has(image->relocated, address);
}

static bool read_constants(void *image, addr_t address, void *out, size_t size)
{
    bool is_there = size && is_constant(image, address) && is_constant(image, address + size - 1);
    if (is_there)
        memcpy(out, own_memory(address), size);
    return is_there;
}

/* Constants, or code with no description, may come before the next function. An entry of the table
 * leads to a start and to a description, whose fourth word is the size. */
static struct range function_at(const struct tool_image *image, addr_t pc)
{
    struct range function = image_function_at(&image->layout, pc);
    struct range table = image->unwind_table;
    int32_t entry[2];
    uint32_t description[4];
    for (addr_t at = table.start + 3 * sizeof(uint32_t); function.start && at < table.end;
         at += sizeof entry) {
        memcpy(entry, own_memory(at), sizeof entry);
        if (table.start + (addr_t)entry[0] != function.start)
            continue;
        memcpy(description, own_memory(table.start + (addr_t)entry[1]), sizeof description);
        function.end = MIN(function.end, function.start + description[3]);
    }
    return range_has(function, pc) ? function : (struct range){0};
}

static int note_segments(struct dl_phdr_info *info, size_t size, void *context)
{
    struct tool_image *image = context;
    (void)size;
    for (size_t i = 0; i < info->dlpi_phnum && info->dlpi_addr == image->base; i++) {
        const Elf64_Phdr *header = &info->dlpi_phdr[i];
        addr_t start = image->base + header->p_vaddr;
        struct range range = {start, start + header->p_memsz};
        if (header->p_type == PT_GNU_RELRO)
            image->relocated = range;
        else if (header->p_type == PT_GNU_EH_FRAME)
            image->unwind_table = range;
        else if (header->p_type == PT_LOAD && header->p_flags & PF_W)
            image->writable = (struct range){
                image->writable.start ? image->writable.start : range.start, range.end};
        else if (header->p_type == PT_LOAD)
            vec_push(&image->constant, range);
    }
    return 0;
}

struct tool_image *tool_image_new(void *function)
{
    struct tool_image *image = NEW(struct tool_image);
    Dl_info info = {0};
    dladdr(function, &info);
    image->base = (uintptr_t)info.dli_fbase;
    dl_iterate_phdr(note_segments, image);
    image_layout_read(&(struct image_memory){read_constants, image}, image->base, &image->layout);
    return image;
}

/* Without -z now, the slots of the PLT follow the relocated constants. */
static addr_t end_of_slots(const struct tool_image *image)
{
    return MIN(MAX(image->relocated.end, image->writable.start) + KIB(4), image->writable.end);
}

size_t tool_image_size(const struct tool_image *image)
{
    addr_t end = end_of_slots(image);
    vec_each (segment, &image->constant)
        end = MAX(end, segment->end);
    return end - image->base;
}

/* COUNT_OF(imports) if it is none. */
static size_t import_at(addr_t address)
{
    size_t index = 0;
    while (index < COUNT_OF(imports) && (uintptr_t)dlsym(RTLD_DEFAULT, imports[index]) != address)
        index++;
    return index;
}

static struct error *refuse(const struct tool_image *image, const struct insn *insn,
                            const char *deed, const char *remedy)
{
    AUTO(mem_drop)
    char *text = arch->isa->disassemble((struct bytes){insn->bytes, MAX_INSN_SIZE}, insn->pc);
    return advise(fail("a handler %s, at offset %#lx (%s)", deed, insn->pc - image->base, text),
                  "%s", remedy);
}

static struct error *check_function(struct tool_image *image, addr_t pc);

static struct error *check_slot(struct tool_image *image, const struct insn *insn, addr_t slot)
{
    addr_t callee = word_at(slot);
    Dl_info info = {0};
    if (is_constant(image, callee))
        return check_function(image, callee);
    if (import_at(callee) < COUNT_OF(imports))
        return NULL;
    dladdr(own_memory(callee), &info);
    AUTO(mem_drop)
    char *deed = text_format("calls %s", info.dli_sname ? info.dli_sname : "the C library");
    return refuse(image, insn, deed,
                  "a handler is freestanding: send the controller a record with perch_emit");
}

static struct error *check_branch(struct tool_image *image, struct range function,
                                  const struct insn *insn)
{
    bool is_call = insn->branch == BRANCH_CALL || insn->branch == BRANCH_INDIRECT_CALL;
    if (insn->branch == BRANCH_NONE)
        return NULL;
    if (!branch_is_direct(insn->branch) && insn->target)
        return check_slot(image, insn, insn->target);
    if (insn->branch == BRANCH_INDIRECT_CALL)
        return refuse(image, insn, "calls through a pointer", "call the function by its name");
    if (!branch_is_direct(insn->branch) || (!is_call && range_has(function, insn->target)))
        return NULL;
    addr_t slot = arch->isa->plt_slot(
        (struct bytes){own_memory(insn->target), arch->isa->longest_stub}, insn->target);
    if (slot)
        return check_slot(image, insn, slot);
    if (is_call && map_get(&image->progress, insn->target) == BEING_CHECKED)
        return refuse(image, insn, "is recursive", "its stack is small: write a loop");
    return check_function(image, insn->target);
}

static bool names_variable(const struct tool_image *image, const struct insn *insn)
{
    struct range variables = {MAX(image->relocated.end, image->writable.start),
                              image->writable.end};
    if (insn->branch != BRANCH_NONE || !insn->target)
        return false;
    bool is_pointer = !insn->is_page && range_has(image->relocated, insn->target) &&
                      insn->target % sizeof(addr_t) == 0;
    return range_has(variables, insn->target) ||
           (is_pointer && range_has(variables, word_at(insn->target)));
}

static struct error *check_instruction(struct tool_image *image, struct range function,
                                       const struct insn *insn)
{
    struct insn_view view = {0};
    if (insn->role == INSN_NATIVE)
        return NULL; /* a trap, as after __builtin_trap */
    arch->isa->view(insn, &view);
    if (view.uses_vectors)
        return refuse(image, insn, "uses vector or floating-point registers",
                      "mark it and all that it calls PERCH_HANDLER, or compile those with "
                      "-mgeneral-regs-only");
    if (view.uses_thread_pointer)
        return refuse(image, insn, "uses thread-local storage or a stack protector",
                      "mark it PERCH_HANDLER, and use perch_thread_data");
    if (names_variable(image, insn))
        return refuse(image, insn, "uses a global variable",
                      "those stay in the controller: use perch_shared, a counter or a constant, "
                      "and build with the flags of `pkg-config --cflags --libs perch`");
    return check_branch(image, function, insn);
}

static struct error *check_function(struct tool_image *image, addr_t pc)
{
    struct range function = function_at(image, pc);
    if (!function.start)
        return advise(fail("a handler is not a function of the tool, or has no unwind table"),
                      "define it in the tool, and leave out -fno-asynchronous-unwind-tables");
    if (map_get(&image->progress, function.start))
        return NULL;
    map_set(&image->progress, function.start, BEING_CHECKED);
    for (addr_t at = function.start; at < function.end;) {
        struct insn insn;
        arch->isa->decode((struct bytes){own_memory(at), function.end - at}, at, &insn);
        struct error *error = check_instruction(image, function, &insn);
        if (error) {
            map_clear(&image->progress);
            return error;
        }
        at += insn.size ? insn.size : arch->isa->alignment;
    }
    map_set(&image->progress, function.start, CHECKED);
    return NULL;
}

struct error *tool_image_admit(struct tool_image *image, void *handler, uint32_t *offset)
{
    TRY(check_function(image, (uintptr_t)handler));
    *offset = (uint32_t)((uintptr_t)handler - image->base);
    return NULL;
}

static addr_t runtime_export(size_t index)
{
    struct bytes runtime = runtime_image();
    size_t offset = runtime.size - (COUNT_OF(imports) - index) * sizeof(int32_t);
    int32_t distance;
    memcpy(&distance, runtime.data + offset, sizeof distance);
    return offset + (uint64_t)distance;
}

/* What points to anything else of the controller's becomes NULL. */
static void copy_word(const struct tool_image *image, addr_t at, uint8_t *out, addr_t address,
                      addr_t runtime)
{
    addr_t word = word_at(at);
    if (is_constant(image, word)) {
        word += address - image->base;
    } else if (dladdr(own_memory(word), &(Dl_info){0})) {
        size_t import = import_at(word);
        word = import < COUNT_OF(imports) ? runtime + runtime_export(import) : 0;
    } else if (!range_has(image->relocated, at)) {
        word = 0;
    }
    memcpy(out + (at - image->base), &word, sizeof word);
}

void tool_image_copy(const struct tool_image *image, uint8_t *out, addr_t address, addr_t runtime)
{
    vec_each (segment, &image->constant)
        memcpy(out + (segment->start - image->base), own_memory(segment->start),
               range_size(*segment));
    for (addr_t at = align_up(image->writable.start, sizeof at);
         at + sizeof at <= end_of_slots(image); at += sizeof at)
        copy_word(image, at, out, address, runtime);
}
