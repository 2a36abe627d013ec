/* Different code at one address, through dlopen and dlclose. */
#include "plugin.h"

int main(void)
{
    CHECK(plugin_try_both());
    CHECK(plugin_try_both());
    return 0;
}
