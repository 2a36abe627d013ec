#include "control/rescue.h"

#include "base/clock.h"
#include "base/map.h"
#include "control/standstill.h"
#include "control/stubs.h"
#include "control/visit.h"
#include "target/barrier.h"
#include "target/cgroup.h"
#include "target/handover.h"
#include "target/restart.h"
#include "translate/gates.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

struct stranded {
    pid_t tid;
    addr_t slot; /* or 0 */
    bool is_overdue;
};

typedef VEC(struct stranded) stranded_list;
typedef VEC(uint64_t) fd_list;

/* A thread that took a signal with no tracer there runs elsewhere, but its handler will return into
 * the cache. The way to its slot is then still in a register, or in the frame. */
static bool will_return(const struct process *process, const struct regs *regs, addr_t slot)
{
    addr_t sp = regs->gpr[arch->sp];
    if (arch->standard_layout.base == NO_REGISTER)
        return regs->slot == slot;
    return sp - slot < COUNTING_SLOT_END ||
           process_stack_points_into(process, sp, (struct range){slot, slot + 1});
}

struct code_of_perch {
    const struct maps *maps;
    const struct recovery_tables *tables;
};

/* The mappings are large, and half-overwritten pointers often fall into one. */
static bool is_code_of_perch(const void *context, addr_t address)
{
    const struct code_of_perch *code = context;
    const struct mapping *mapping = maps_find(code->maps, address);
    struct point point;
    return mapping && mapping_is_ours(mapping) && recovery_find(code->tables, address, &point);
}

/* Likewise for one that was in a gate, or passing by it. */
static bool will_return_to_gate(const struct process *process, struct code_of_perch code,
                                const struct regs *regs)
{
    addr_t sp = regs->gpr[arch->sp];
    const struct mapping *stack = maps_find(code.maps, sp);
    return (stack && mapping_is_ours(stack)) ||
           process_stack_has(process, sp, is_code_of_perch, &code);
}

/* A handler is about to end, unless it has faulted. Then its signal must not reach the program. */
static bool recover_from(struct standstill *at, const struct runtime_config *config,
                         struct stranded thread)
{
    struct slot slot = {.is_probed = true};
    siginfo_t info;
    if (thread.slot && !process_read(at->process, thread.slot, &slot, sizeof slot))
        return false;
    bool is_handling = slot.handling == HANDLING_UNDER_WAY;
    bool has_faulted = is_handling && at->stop.kind == STOP_SIGNAL &&
                       tracee_get_siginfo(thread.tid, &info) && signal_is_fault(&info);
    if (is_handling && !has_faulted && !thread.is_overdue)
        return false;
    struct recovery native = standstill_recover(at, &slot);
    standstill_leave(at, thread.slot, config->routines.finish_call, &native);
    if (has_faulted)
        at->stop = restart_deliver(at->process, thread.tid, 0).stop;
    return true;
}

static void release_signals(const struct process *process, struct stranded thread)
{
    struct slot slot;
    if (process_read(process, thread.slot, &slot, sizeof slot) && slot.holds_signals)
        tracee_set_mask(thread.tid, slot.own_mask);
}

/* Returns whether the thread is rid of the cache. */
static bool take_out(const struct process *process, const struct maps *maps,
                     const struct runtime_config *config, struct stranded thread)
{
    struct recovery_tables tables = {&config->geometry, process_image_memory(process)};
    struct standstill at;
    bool is_out = true;
    if (visit_await(process, thread.tid, &at.stop, &at.regs) &&
        standstill_find(process, &tables, at.stop, &at)) {
        if (at.regs.pc && at.is_inside)
            is_out = recover_from(&at, config, thread);
        else if (config->geometry.may_patch)
            is_out =
                !will_return_to_gate(process, (struct code_of_perch){maps, &tables}, &at.regs) &&
                !(thread.slot && will_return(process, &at.regs, thread.slot));
        else
            is_out = !will_return(process, &at.regs, thread.slot);
    }
    if (is_out && thread.slot)
        release_signals(process, thread);
    /* The next try need not stop it again. */
    if (is_out && thread.slot)
        process_write(process, thread.slot + offsetof(struct slot, tid), &(uint32_t){0},
                      sizeof(uint32_t));
    visit_end(process, at.stop);
    return is_out;
}

static void find_slots(const struct process *process, const struct runtime_config *config,
                       struct map *by_tid)
{
    for (uint32_t i = 0; i < MIN(config->slots_used, MAX_SLOTS); i++) {
        addr_t slot = config->geometry.data + geometry_slot_offset(&config->geometry, i);
        pid_t tid = 0;
        if (process_read(process, slot + offsetof(struct slot, tid), &tid, sizeof tid) && tid > 0)
            map_set(by_tid, (uint64_t)tid, slot);
    }
}

static bool is_asleep_natively(const struct process *process, addr_t address)
{
    struct slot slot;
    return process_read(process, address, &slot, sizeof slot) && slot.is_probed &&
           slot.handling == HANDLING_NONE;
}

/* Any thread may be passing by a gate, and none may run while patches go. So all are stopped, also
 * those that are started meanwhile. One that cannot be is asleep. */
static bool stop_everyone(const struct process *process, const struct map *slots,
                          stranded_list *stopping)
{
    struct map seen = {0};
    bool all_stop = true;
    for (size_t before = SIZE_MAX; before != seen.count;) {
        AUTO(tid_list_free) tid_list tids = {0};
        before = seen.count;
        process_list_threads(process, &tids);
        vec_each (tid, &tids) {
            if (map_get(&seen, (uint64_t)*tid) || process_thread_is_dead(process, *tid))
                continue;
            map_set(&seen, (uint64_t)*tid, true);
            addr_t slot = map_get(slots, (uint64_t)*tid);
            if (visit_begin(process, *tid))
                vec_push(stopping, (struct stranded){*tid, slot, false});
            else
                all_stop &= !slot || is_asleep_natively(process, slot) ||
                            process_thread_is_dead(process, *tid);
        }
        vec_each (thread, stopping)
            tracee_await(process, thread->tid);
    }
    map_free(&seen);
    return all_stop;
}

static bool stop_those_inside(const struct process *process, const struct map *slots,
                              stranded_list *stopping)
{
    bool all_stop = true;
    map_each (entry, slots) {
        pid_t tid = (pid_t)entry->key;
        if (!process_thread_is_dead(process, tid) && visit_begin(process, tid))
            vec_push(stopping, (struct stranded){tid, entry->value, false});
        else
            all_stop &= process_thread_is_dead(process, tid);
    }
    return all_stop;
}

/* Returns whether all threads are rid of the cache. */
static bool evacuate(const struct process *process, const struct maps *maps,
                     const struct runtime_config *config, bool is_overdue)
{
    stranded_list stopping = {0};
    struct map slots = {0};
    find_slots(process, config, &slots);
    bool all_out = config->geometry.may_patch ? stop_everyone(process, &slots, &stopping)
                                              : stop_those_inside(process, &slots, &stopping);
    gates_undo_journal(process, config);
    vec_each (thread, &stopping) {
        thread->is_overdue = is_overdue;
        all_out &= take_out(process, maps, config, *thread);
    }
    map_free(&slots);
    vec_free(&stopping);
    return all_out;
}

static bool read_config(const struct process *process, const struct mapping *mapping,
                        struct runtime_config *out)
{
    return mapping_is_ours(mapping) && !mapping->offset && strstr(mapping->name, CODE_FILE_NAME) &&
           process_read(process, mapping->range.start, out, sizeof *out);
}

struct error *rescue_check_owners(const struct process *process, const struct maps *maps)
{
    AUTO(mem_drop) struct runtime_config *config = NEW(struct runtime_config);
    vec_each (mapping, &maps->list)
        if (read_config(process, mapping, config) && config->owner & FUTEX_TID_MASK)
            return advise(fail("pid %d is already traced by another perch", process->pid),
                          "wait for that one to finish, or end it with Ctrl-C");
    return NULL;
}

static bool evacuate_all(const struct process *process, const struct maps *maps, bool is_overdue)
{
    AUTO(mem_drop) struct runtime_config *config = NEW(struct runtime_config);
    bool all_out = true;
    vec_each (mapping, &maps->list) {
        if (!read_config(process, mapping, config))
            continue;
        bool is_known =
            config->magic == RUNTIME_MAGIC && config->geometry.arena_count <= MAX_ARENAS;
        all_out &= is_known && evacuate(process, maps, config, is_overdue);
    }
    return all_out;
}

/* A signal handler that will return into the cache is usually about to. */
static bool evacuate_patiently(const struct process *process, const struct maps *maps)
{
    for (uint64_t pause = 0; !evacuate_all(process, maps, pause > 50 * MILLISECOND);)
        if (!visit_pause(&pause))
            return false;
    return true;
}

static bool has_our_mappings(const struct maps *maps)
{
    vec_each (mapping, &maps->list)
        if (mapping_is_ours(mapping))
            return true;
    return false;
}

static void find_sockets(const struct process *process, const struct maps *maps, fd_list *out)
{
    vec_each (mapping, &maps->list) {
        if (!mapping_is_ours(mapping) || mapping->offset || !strstr(mapping->name, DATA_FILE_NAME))
            continue;
        int32_t sockets[2];
        addr_t memory = mapping->range.start + offsetof(struct runtime_board, handover);
        for (size_t i = handover_leftovers(process, memory, sockets); i--;)
            vec_push(out, (uint64_t)sockets[i]);
    }
}

/* A controller that dies while it maps the cache leaves descriptors open. */
static void find_descriptors(const struct process *process, const struct maps *maps, fd_list *out)
{
    find_sockets(process, maps, out);
    static const char prefix[] = "/memfd:perch-";
    bool has_cache = has_our_mappings(maps);
    DIR *descriptors = process_list_descriptors(process);
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char link[32] = {0};
        uint64_t fd = strtoull(entry->d_name, NULL, 10);
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            (!strncmp(link, prefix, strlen(prefix)) ||
             (has_cache && strstr(link, "[userfaultfd]") && barrier_is_leftover(process, (int)fd))))
            vec_push(out, fd);
    }
    closedir(descriptors);
}

/* Shadows have no name. They go first, since only the code file says where they are; and it says so
 * before they are mapped. */
static struct error *remove_shadows(struct injection *injection, const struct maps *maps)
{
    AUTO(mem_drop) struct runtime_config *config = NEW(struct runtime_config);
    vec_each (mapping, &maps->list) {
        AUTO(maps_free) struct maps each = {0};
        if (!read_config(injection->process, mapping, config) || !config->geometry.shadows_size)
            continue;
        TRY(maps_read_each(injection->process, &each));
        struct syscall call = {.number = SYS_munmap,
                               .args = {config->geometry.shadows, config->geometry.shadows_size}};
        const struct mapping *shadows = maps_find(&each, call.args[0]);
        if (shadows && !shadows->inode && shadows->writable &&
            shadows->range.end - call.args[0] >= call.args[1])
            TRY(inject_call(injection, "unmap shadow memory", &call, NULL));
    }
    return NULL;
}

static struct error *remove_through(const struct process *process, pid_t tid,
                                    const struct maps *maps, const fd_list *descriptors)
{
    addr_t room;
    AUTO(inject_end) struct injection injection = {0};
    TRY(inject_find_room(process, maps, &room));
    TRY(inject_begin(process, tid, room, &injection));
    vec_each (fd, descriptors) {
        struct syscall call = {.number = SYS_close, .args = {*fd}};
        TRY(inject_call(&injection, "close a memory file", &call, NULL));
    }
    TRY(remove_shadows(&injection, maps));
    vec_each (mapping, &maps->list) {
        struct syscall call = {.number = SYS_munmap,
                               .args = {mapping->range.start, range_size(mapping->range)}};
        if (mapping_is_ours(mapping))
            TRY(inject_call(&injection, "unmap the cache", &call, NULL));
    }
    return NULL;
}

/* False if the thread would not serve. */
static bool try_removing(const struct process *process, pid_t tid, const struct maps *maps,
                         const fd_list *descriptors)
{
    struct stop stop;
    struct regs regs;
    if (!visit_begin(process, tid))
        return false;
    bool is_usable = visit_await(process, tid, &stop, &regs);
    while (is_usable && stop.kind == STOP_SIGNAL) {
        restart_pass_signal(process, tid, stop.signal);
        is_usable = visit_await(process, tid, &stop, &regs);
    }
    bool removed = is_usable && (stop.kind == STOP_INTERRUPT || stop.kind == STOP_GROUP) &&
                   succeeded(remove_through(process, tid, maps, descriptors));
    visit_end(process, tracee_await(process, tid));
    return removed;
}

bool rescue_is_needed(const struct process *process, const struct maps *maps)
{
    AUTO(padding_free) struct padding padding = padding_survey(process, maps);
    fd_list descriptors = {0};
    find_descriptors(process, maps, &descriptors);
    bool has_descriptors = descriptors.count;
    vec_free(&descriptors);
    return padding.stubs.count || has_descriptors || has_our_mappings(maps);
}

struct error *rescue(struct process *process, enum leftovers *out)
{
    AUTO(maps_free) struct maps maps = {0};
    *out = LEFTOVERS_NONE;
    /* What it shows is its parent's, whose threads it cannot see. */
    if (process_shares_memory(process))
        return NULL;
    tracee_start();
    TRY(process_open_memory(process));
    TRY(maps_read(process, &maps));
    TRY(rescue_check_owners(process, &maps));
    /* A frozen thread can be made to do nothing. */
    bool is_frozen = cgroup_is_frozen(process);
    bool all_out = !is_frozen && evacuate_patiently(process, &maps);

    /* What an old stub is about to do must be done, or not, before the leftovers are counted. */
    if (!is_frozen)
        stubs_retire(process, &maps);
    TRY(maps_read(process, &maps));

    fd_list descriptors = {0};
    tid_list tids = {0};
    find_descriptors(process, &maps, &descriptors);
    if (descriptors.count || has_our_mappings(&maps)) {
        *out = LEFTOVERS_KEPT;
        process_list_threads(process, &tids);
    }
    vec_each (tid, &tids)
        if (all_out && *out == LEFTOVERS_KEPT && try_removing(process, *tid, &maps, &descriptors))
            *out = LEFTOVERS_REMOVED;
    vec_free(&tids);
    vec_free(&descriptors);
    return NULL;
}

void rescue_heir(const struct process *process)
{
    AUTO(maps_free) struct maps maps = {0};
    AUTO(mem_drop) struct runtime_config *config = NEW(struct runtime_config);
    if (!succeeded(maps_read(process, &maps)))
        return;
    vec_each (mapping, &maps.list)
        if (read_config(process, mapping, config))
            gates_undo_journal(process, config);
    if (has_our_mappings(&maps))
        error_free(remove_through(process, process->pid, &maps, &(fd_list){0}));
}
