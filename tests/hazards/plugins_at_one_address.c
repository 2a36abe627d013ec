/* Two libraries take turns at one address. Each runs its own code, under its own names. */
#include "hazard.h"
#include "plugin.h"

static unsigned same_address;

/* A mapping that perch makes or removes between the two may part them, now and then. */
static void load_both(void)
{
    same_address += plugin_try_both();
    hazard_idle();
}

int main(void)
{
    hazard_must_trace("plugin_doubles");
    hazard_must_trace("plugin_squares");
    hazard_repeat(load_both);
    CHECK(same_address > 0);
    return hazard_passed();
}
