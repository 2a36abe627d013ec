/* The probes that tools make, and their switches. */
#include "base/clock.h"
#include "tool/internal.h"

/* One that a handler has switched off stays in the code this long, in case it comes on again. */
#define GRACE (100 * MILLISECOND)

static bool is_sound(const struct perch_probe_options *options)
{
    bool needs_name = options->place != PERCH_AT_ADDRESS && options->place != PERCH_AT_CLASS;
    bool compares = options->comparison >= PERCH_EQUAL && options->comparison <= PERCH_GREATER &&
                    register_named(options->reg) != NO_REGISTER;
    return tool_require(options->place <= PERCH_AT_CLASS && options->kind <= PERCH_INLINE,
                        "a probe has an unknown place or kind") &&
           tool_require(options->name || !needs_name, "a probe's place lacks a name") &&
           tool_require(compares || !options->comparison,
                        "a probe's condition needs a register and a comparison") &&
           tool_require(options->counter || options->handler, "a probe has no response") &&
           tool_require(!options->is_off || options->kind != PERCH_INLINE,
                        "an inline probe is always on") &&
           (!options->counter || counter_is_known(options->counter)) &&
           tool_require(toolbox.probes.count < MAX_PROBES, "there are too many probes");
}

static void set_wanted(size_t number, bool is_wanted)
{
    struct probe *probe = &toolbox.probes.items[number];
    toolbox.probe_generation += probe->is_wanted != is_wanted;
    probe->is_wanted = is_wanted;
    probe->off_since = 0;
    if (!is_wanted)
        toolbox.switchboard->is_placed[number] = false;
}

static perch_probe_id add(struct probe probe)
{
    struct perch_probe_options *options = &probe.options;
    size_t number = toolbox.probes.count;
    options->module = options->module ? text_copy(options->module) : NULL;
    options->name = options->name ? text_copy(options->name) : NULL;
    toolbox.needs_cache |=
        toolbox.is_starting && options->module && !strcmp(options->module, JIT_MODULE);
    vec_push(&toolbox.probes, probe);
    toolbox.probe_generation++;
    toolbox.switchboard->is_on[number] = !options->is_off;
    set_wanted(number, !options->is_off);
    return number;
}

perch_probe_id perch_probe_new(const struct perch_probe_options *options)
{
    struct probe probe = {0};
    const struct perch_probe_options *own = &probe.options;
    if (!tool_copy_options(&probe.options, sizeof probe.options, options) || !is_sound(own))
        return 0;
    probe.response = (struct response){
        .handler = tool_name_handler(own->handler),
        .data = own->data,
        .constant = own->constant,
        .counter = (uint32_t)own->counter,
        .kind = (uint8_t)own->kind,
        .reg = own->comparison ? register_named(own->reg) : 0,
        .comparison = (uint8_t)own->comparison,
    };
    return add(probe);
}

void toolbox_trigger_bursts(const char *function)
{
    toolbox.needs_cache = true;
    toolbox.trigger = add((struct probe){
        .options = {.name = function}, .response.kind = PERCH_INLINE, .starts_bursts = true});
}

size_t toolbox_trigger_places(void)
{
    return toolbox.probes.items[toolbox.trigger].places;
}

void perch_wrap(const char *name, perch_handler *before, perch_handler *after, uint64_t data)
{
    if (before)
        PERCH_PROBE(.kind = PERCH_INLINE, .name = name, .handler = before, .data = data);
    if (after)
        PERCH_PROBE(.kind = PERCH_INLINE, .place = PERCH_AT_RETURN, .name = name, .handler = after,
                    .data = data);
}

/* From a gate, each return would have to go through the controller. */
void perch_override(const char *name, perch_handler *handler, uint64_t data)
{
    toolbox.needs_cache = true;
    PERCH_PROBE(.kind = PERCH_INLINE, .name = name, .handler = handler, .data = data);
}

static bool is_known(perch_probe_id probe)
{
    return tool_require(probe && probe < toolbox.probes.count, "there is no probe %lu", probe);
}

static void switch_probe(perch_probe_id probe, bool is_on)
{
    if (!is_known(probe) || !tool_require(toolbox.probes.items[probe].response.kind != PERCH_INLINE,
                                          "an inline probe is always on"))
        return;
    toolbox.switchboard->is_on[probe] = is_on;
    set_wanted(probe, is_on);
}

void perch_probe_insert(perch_probe_id probe)
{
    switch_probe(probe, true);
}

void perch_probe_remove(perch_probe_id probe)
{
    switch_probe(probe, false);
}

size_t perch_probe_places(perch_probe_id probe)
{
    return is_known(probe) ? toolbox.probes.items[probe].places : 0;
}

static void follow_switch(size_t number, uint64_t now)
{
    struct switchboard *board = toolbox.switchboard;
    struct probe *probe = &toolbox.probes.items[number];
    if (board->is_on[number] || probe->response.kind == PERCH_INLINE) {
        set_wanted(number, true);
        return;
    }
    if (!probe->is_wanted)
        return;
    if (!probe->off_since)
        probe->off_since = now;
    if (now < probe->off_since + GRACE) {
        toolbox.next_sweep = MIN(toolbox.next_sweep, probe->off_since + GRACE);
        return;
    }
    board->is_placed[number] = false;
    set_wanted(number, board->is_on[number]);
    toolbox.confirmed_generation = 0;
}

void toolbox_follow_switches(void)
{
    uint64_t now = clock_now();
    toolbox.switches_seen = toolbox.switchboard->changes;
    toolbox.next_sweep = NEVER;
    for (size_t number = 1; number < toolbox.probes.count; number++)
        follow_switch(number, now);
}

void toolbox_confirm_probes(void)
{
    if (toolbox.confirmed_generation == toolbox.probe_generation)
        return;
    toolbox.confirmed_generation = toolbox.probe_generation;
    for (size_t number = 1; number < toolbox.probes.count; number++)
        toolbox.switchboard->is_placed[number] = toolbox.probes.items[number].is_wanted;
}

uint64_t probes_advance(uint64_t now)
{
    if (now >= toolbox.next_sweep || toolbox.switches_seen != toolbox.switchboard->changes)
        toolbox_follow_switches();
    return toolbox.next_sweep;
}
