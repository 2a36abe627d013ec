#include "controller.h"

#include "cache/sheets.h"
#include "coverage.h"
#include "cpu.h"
#include "require.h"
#include "runtime/image.h"
#include "verify.h"

static void on_module(void *context, struct module *module)
{
    (void)context;
    module->id = 1;
}

static void on_region(void *context, struct module *module, addr_t function, const ir_list *list)
{
    (void)context;
    (void)module;
    (void)function;
    coverage_note_operations(list);
}

/* Code goes to the nearest arena, so these two divide the subject at its middle. */
static struct runtime_geometry plan_geometry(const struct setup *setup)
{
    addr_t middle = setup->reference->moments.items[0].state.regs.pc + SUBJECT_MIDDLE;
    addr_t below = align_down(middle - setup->arena_distance, HUGE_PAGE_SIZE);
    addr_t above = middle + (middle - below);
    struct runtime_geometry geometry = {
        .code = below - CODE_ARENAS_OFFSET,
        .arenas = {below, above},
        .arena_count = MIN(arch->most_arenas, 2U),
        .data = align_up(above + MIB(64), TABLE_SIZE),
        .slot_count = 1,
        .slot_size = COUNTING_SLOT_SIZE,
    };
    geometry_divide(MIB(16), &geometry);
    return geometry;
}

static void map_cache(struct controller *c)
{
    const struct process *process = &c->subject.process;
    struct runtime_geometry geometry = plan_geometry(&c->setup);
    AUTO(inject_end) struct injection injection = {0};
    addr_t room;
    require_success(inject_find_room(process, &c->maps, &room));
    require_success(inject_begin(process, process->pid, room, &injection));
    require_success(cache_create(&injection, &geometry, &c->slots));
    c->cache = c->slots->cache;
}

struct controller *controller_new(struct setup setup)
{
    struct controller *c = NEW(struct controller);
    c->setup = setup;
    c->subject = subject_start(setup.reference->path);
    c->modules.process = &c->subject.process;
    c->modules.maps = &c->maps;
    require_success(maps_read(&c->subject.process, &c->maps));
    map_cache(c);

    c->cache->config->wait_for_room = true;
    memcpy(c->cache->config->interval, setup.interval, sizeof setup.interval);
    cache_guard_code(c->cache, &c->maps, 0);
    c->cache->environment.stamps = setup.has_stamps;
    c->cache->environment.screens = setup.marking != UNSCREENED;
    if (setup.marking == FEW_MARKED)
        marks_set(c->cache, (struct range){MIB(3000), MIB(3001)});
    c->translator =
        translator_new(c->cache, &c->modules, setup.tool,
                       (struct translation_observer){on_module, on_region, .context = NULL});
    translator_set_bursts(c->translator, setup.interval[VERSION_RECORDING]);
    while (translator_prepare(c->translator))
        continue;
    REQUIRE(slot_take(c->slots, &c->slot), "no slot");
    c->slot.shared->version = setup.first_version;
    subject_get(&c->subject, &c->at.real);
    verify(c);
    return c;
}

void controller_free(struct controller *c)
{
    coverage_note_tally(&c->counts.tally);
    coverage_end_run(c->cache);
    subject_end(&c->subject);
    translator_free(c->translator);
    modules_free(&c->modules);
    maps_free(&c->maps);
    counts_free(&c->counts);
    slots_free(c->slots);
    cache_free(c->cache);
    free(c);
}

bool controller_is_in_runtime(const struct controller *c)
{
    return c->at.real.regs.pc - c->cache->environment.runtime < runtime_image().size;
}

/* No emulator minds an access between a load-exclusive and its store, so it is looked for here. */
static void watch_monitor(struct controller *c)
{
    uint8_t bytes[MAX_INSN_SIZE] = {0};
    struct bytes code = {bytes, sizeof bytes};
    struct insn insn;
    if (!c->at.is_inside ||
        !process_read(&c->subject.process, c->at.real.regs.pc, bytes, sizeof bytes))
        return;
    arch->isa->decode(code, c->at.real.regs.pc, &insn);
    REQUIRE(insn.monitor != MONITOR_STORES || c->monitor != DISTURBED,
            "memory was accessed in the exclusive sequence that ends at %#lx", insn.pc);
    if (insn.monitor != MONITOR_UNUSED)
        c->monitor = insn.monitor == MONITOR_OPENS ? OPEN : CLOSED;
    else if (c->monitor == OPEN && cpu_accesses_memory(code))
        c->monitor = DISTURBED;
}

void controller_step(struct controller *c)
{
    addr_t from = c->at.real.regs.pc;
    watch_monitor(c);
    subject_step(&c->subject, &c->at.real);
    verify(c);
    coverage_note_step(c->cache, from, c->at.real.regs.pc);
}

void controller_move_in(struct controller *c, addr_t destination)
{
    c->ring = ring_begin(c->setup.reference, &c->slot, controller_moment(c));
    c->ring.has_stamps = c->setup.has_stamps;
    counts_begin(&c->counts, &c->slot, controller_moment(c));
    c->at.real.regs = regs_for_cache(&c->at.real.regs, c->slot.shared, c->slot.address,
                                     c->ring.start, destination);
    subject_set(&c->subject, &c->at.real);
}

void controller_enter(struct controller *c)
{
    struct slot *slot = c->slot.shared;
    struct translation way = translator_resume(c->translator, slot->version, c->at.real.regs.pc);
    if (way.obstacle)
        return;
    /* The thread may have left between the last count and the change of version. */
    slot->countdown = c->cache->environment.bursts ? MAX(slot->countdown, 1) : 0;
    slot_prepare(c->cache, &c->slot, c->subject.process.pid);
    controller_move_in(c, way.address);
    c->monitor = CLOSED;
    verify(c);
}

void controller_commit(const struct controller *c)
{
    recovery_commit(&c->subject.process, c->subject.process.pid, c->slot.address,
                    c->cache->config->routines.finish_call, &c->at.recovery);
}

void controller_take_out(struct controller *c)
{
    counts_end(&c->counts, controller_moment(c), &c->at.point, c->at.real.regs.gpr[arch->scratch]);
    controller_commit(c);
    c->slot.shared->countdown = c->at.recovery.countdown;
    slot_forget_call(&c->slot, c->at.recovery.regs.gpr[arch->sp]);
    subject_get(&c->subject, &c->at.real);
    verify_native(c);
}

static void serve_miss(struct controller *c)
{
    const struct slot *slot = c->slot.shared;
    enum arrival arrival = slot->reason == EXIT_CALL_MISS ? ARRIVAL_CALL : ARRIVAL_JUMP;
    _Atomic addr_t *head = &cache_table(c->cache, slot->version, arrival)[slot->pc % TABLE_ENTRIES];
    addr_t old_head = *head;
    struct expectation miss = {
        .pc = slot->pc, .version = (uint8_t)slot->version, .arrival = (uint8_t)arrival};
    struct translation way = translator_serve_miss(c->translator, &miss);
    if (way.obstacle) {
        controller_take_out(c);
        return;
    }
    if (*head != old_head)
        coverage_note_displaced(old_head);
    slot_answer(&c->slot, way.address);
}

void controller_serve(struct controller *c)
{
    uint32_t request = c->slot.shared->request;
    if (!c->at.is_inside || request == REQUEST_NONE)
        return;
    /* A wait lasts until its timeout, so only the first answer of a run comes that late. */
    c->has_waited |= c->at.real.regs.syscall != NO_SYSCALL;
    if (!c->has_waited)
        return;
    if (request == REQUEST_TRANSLATION)
        serve_miss(c);
    else
        controller_take_out(c);
}
