/* Generated code: what its guards need of the process. See translate/generated.h.
 *
 * Barriers, promises and the screen are only for runs without windows. Between windows perch must
 * not hold anything up, and would hear no notices. */
#include "arch/backend.h"
#include "control/internal.h"
#include "runtime/written.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

enum {
    CODE_REGIONS = 256, /* PERCH_MOST_CODE_REGIONS */
    DESCRIPTORS_AT_ONCE = 128,
};

void jit_begin(struct attachment *a, struct injection *injection)
{
    if (!a->settings->window && a->settings->jit >= JIT_BARRIER)
        a->space.base->barrier = barrier_open(injection);
    /* Shadows need the scratch register from one instruction to the next. */
    const struct cache *cache = a->space.slots->cache;
    cache->config->may_screen = !a->settings->window && a->settings->jit == JIT_INFER &&
                                !a->settings->is_paced && !cache->geometry.shadows_size &&
                                !cache->geometry.is_frugal && cpu_can_screen();
}

/* A thread that runs natively gives no notices. */
static bool hears_everyone(const struct attachment *a)
{
    each_thread (thread, a)
        if (thread->gap.reason || thread->state == THREAD_FREE || thread->state == THREAD_SEIZED)
            return false;
    return !a->settings->window && !a->space.is_patching;
}

static void read_promises(const struct attachment *a, addr_t table, promise_list *out)
{
    uint64_t regions[CODE_REGIONS][2];
    if (!table || !process_read(a->process, table, regions, sizeof regions))
        return;
    for (size_t i = 0; i < CODE_REGIONS; i++)
        if (regions[i][0] && regions[i][1])
            vec_push(out, (struct range){regions[i][0], regions[i][0] + regions[i][1]});
}

static void review_promises(struct attachment *a)
{
    struct codebase *base = codebase_through(a);
    promise_list promises = {0};
    if (a->settings->jit != JIT_CHECK && hears_everyone(a))
        vec_each (module, &base->modules.list)
            read_promises(a, (*module)->layout.code_regions, &promises);
    generated_set_promises(base->translator, promises);
}

static void review_screen(struct attachment *a)
{
    generated_allow_screen(codebase_through(a)->translator,
                           a->space.knows_descriptors && hears_everyone(a));
}

static void give_up_screen(struct attachment *a)
{
    generated_give_up_screen(codebase_through(a)->translator);
    space_halt_if_needed(a);
}

/* The kernel may finish their reads at any time. */
static void look_for_rings(struct attachment *a)
{
    vec_each (mapping, &a->space.maps.list)
        if (strstr(mapping->name, "[io_uring]") || strstr(mapping->name, "/[aio]"))
            generated_give_up_screen(codebase_through(a)->translator);
}

static void stop_hearing(struct attachment *a)
{
    struct translator *translator = codebase_through(a)->translator;
    generated_set_promises(translator, (promise_list){0});
    generated_allow_screen(translator, false);
    space_halt_if_needed(a);
}

void jit_note_gap(struct attachment *a)
{
    if (a->phase == PHASE_OPEN && a->space.cache)
        stop_hearing(a);
}

void jit_note_stack(struct attachment *a, addr_t sp)
{
    const struct mapping *mapping = maps_find(&a->space.maps, sp - 1);
    if (mapping && mapping->executable)
        give_up_screen(a);
}

void jit_do_chores(struct attachment *a, uint64_t now)
{
    if (a->phase != PHASE_OPEN || a->space.is_estranged)
        return;
    struct translator *translator = codebase_through(a)->translator;
    if (generated_exists(translator) || a->space.is_patching)
        naming_catch_up(a);
    review_screen(a);
    if (!generated_exists(translator))
        return;
    review_promises(a);
    if (a->space.knows_descriptors)
        generated_promote(translator, now);
    space_purge_if_needed(a);
}

void jit_serve_writers(struct attachment *a)
{
    struct codebase *base = a->space.base;
    if (!base->barrier || !generated_has_guarded(base->translator))
        return;
    generated_find_writers(base->translator);
    space_halt_if_needed(a);
}

/* A halt takes the thread out, and it gives its notice again. */
void jit_serve_notice(struct attachment *a, struct thread *thread)
{
    const uint64_t *regs = thread->slot.shared->regs;
    addr_t start = regs[arch->arguments[0]];
    struct translator *translator = codebase_through(a)->translator;
    review_promises(a);
    generated_hear(translator, (struct range){start, start + MIN(regs[arch->arguments[1]],
                                                                 UINT64_MAX - start)});
    if (generated_needs_halt(translator))
        space_halt_if_needed(a);
    else
        slot_answer(&thread->slot, 0);
}

void jit_serve_store(struct attachment *a, struct thread *thread)
{
    const struct slot *slot = thread->slot.shared;
    struct translator *translator = codebase_through(a)->translator;
    generated_take_store(translator, (struct range){slot->claim_start, slot->claim_end},
                         a->threads_inside - a->threads_parked);
    a->recorder->progress->hits += generated_needs_halt(translator);
    if (generated_needs_halt(translator) || translator_needs_purge(translator))
        space_purge_if_needed(a);
    else
        slot_answer(&thread->slot, 0);
}

void jit_close_window(struct attachment *a)
{
    struct space *space = &a->space;
    if (a->settings->window || !space->cache)
        return;
    if (space->descriptors)
        closedir(TAKE(space->descriptors));
    space->knows_descriptors = false;
    generated_lower_barrier(codebase_through(a)->translator);
    stop_hearing(a);
}

/* A write to /proc/PID/mem passes any permission, and fails at a barrier. */
static void examine_descriptor(struct attachment *a, int folder, const char *name, uint64_t fd)
{
    char link[64] = {0};
    if (readlinkat(folder, name, link, sizeof link - 1) < 0 || fnmatch("*/[0-9]*/mem", link, 0))
        return;
    a->space.cache->config->memory_descriptors[fd % DESCRIPTOR_BITS / 8] |= (uint8_t)(1 << fd % 8);
    generated_expect_forced_writes(codebase_through(a)->translator);
    space_halt_if_needed(a);
}

static bool read_target(void *attachment, addr_t address, void *out, size_t size)
{
    return process_read(((struct attachment *)attachment)->process, address, out, size);
}

static bool hear_of_write(void *attachment, struct range written)
{
    generated_hear(codebase_through(attachment)->translator, written);
    return false;
}

static void screen_call(struct attachment *a, const struct syscall *call, int64_t result)
{
    if (syscall_may_write_anywhere(call, result)) {
        give_up_screen(a);
    } else if (a->space.cache->config->screens) {
        written_by((struct written_search){read_target, hear_of_write, a}, call, result);
        space_halt_if_needed(a);
    }
}

void jit_after_call(struct attachment *a, const struct regs *regs)
{
    struct syscall call = regs_syscall(regs);
    int64_t result = regs_syscall_result(regs);
    if (!a->space.cache || a->phase > PHASE_OPEN || regs->syscall == NO_SYSCALL)
        return;
    screen_call(a, &call, result);
    if (!syscall_opens_for_writing(&call) || result < 0)
        return;
    AUTO(mem_drop) char *name = text_format("fd/%d", (int)result);
    examine_descriptor(a, a->process->directory, name, (uint64_t)result);
}

bool jit_follow_toggle(struct attachment *a, const struct syscall *call)
{
    struct space *space = &a->space;
    struct runtime_config *config = space->cache->config;
    struct range range = {call->args[0],
                          align_up(call->args[0] + call->args[1], (uint64_t)getpagesize())};
    const struct mapping *mapping = maps_find(&space->maps, range.start);
    if (call->kind != SYSCALL_MPROTECT || !mapping || !code_can_be_guarded_in(mapping) ||
        a->settings->has_tools || a->settings->children || a->recording->attachments.count > 1)
        return false;
    if (mapping->executable && !runtime_toggles(config, call))
        config->toggled = mapping->range;
    /* With more threads, two calls might be heard of in the wrong order. */
    return runtime_toggles(config, call) && a->threads.count == 1 && space->are_maps_current &&
           !space->new_maps.is_open && maps_protect(&space->maps, range, call->args[2]);
}

/* In windows that is only worth its cost once there is generated code. */
bool jit_work(struct attachment *a)
{
    struct space *space = &a->space;
    if (space->knows_descriptors || space->is_patching ||
        (a->settings->window && !generated_exists(space->base->translator)))
        return false;
    if (!space->descriptors) {
        look_for_rings(a);
        space->descriptors = process_list_descriptors(a->process);
    }
    for (int i = 0; space->descriptors && i < DESCRIPTORS_AT_ONCE; i++) {
        const struct dirent *entry = readdir(space->descriptors);
        if (entry)
            examine_descriptor(a, dirfd(space->descriptors), entry->d_name,
                               strtoull(entry->d_name, NULL, 10));
        else
            closedir(TAKE(space->descriptors));
    }
    space->knows_descriptors = !space->descriptors;
    review_screen(a);
    return true;
}
