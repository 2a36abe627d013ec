/* The least that a tool with shadow memory does: it touches the shadow of every access. This one
 * marks what has been used, and says how much that was. */
#include <perch/tool.h>

#include <stdio.h>

static perch_shadow_id shadow;

static void touch(struct perch_insn *insn)
{
    const struct perch_access *access;
    for (size_t i = 0; (access = perch_insn_access(insn, i)); i++)
        if (access->address)
            perch_fill(insn, perch_shadow_address(shadow, access->address), 1, 1);
}

struct census {
    const struct perch_process *process;
    size_t addresses;
};

static bool count(perch_addr start, perch_addr end, void *context)
{
    struct census *census = context;
    uint8_t marks[4096];
    for (size_t size; (size = end - start < sizeof marks ? end - start : sizeof marks) &&
                      perch_shadow_read(census->process, shadow, start, size, marks);
         start += size)
        for (size_t i = 0; i < size; i++)
            census->addresses += marks[i];
    return true;
}

static void on_event(const struct perch_event *event)
{
    struct census census = {event->process, 0};
    if (event->kind != PERCH_EVENT_LAST_LOOK)
        return;
    perch_process_memory(event->process, shadow, count, &census);
    printf("addresses of data used: %zu\n", census.addresses);
}

void perch_tool_start(void)
{
    shadow = perch_shadow_new(1, 1);
    perch_need_everything();
    perch_on_insn(touch);
    perch_on_event(on_event);
}
