/* Different code at one address, through dlopen and dlclose. */
#include "plugin.h"

int main(void)
{
    plugin_try_both();
    plugin_try_both();
    return 0;
}
