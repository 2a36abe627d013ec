/* A tool names the functions of perch/handler.h, so the controller must have them too. Each is a
 * function of its own, since a tool's image tells them apart by their addresses. */
#include "runtime/imports.h"

#include <stdio.h>
#include <stdlib.h>

static void refuse(const char *name)
{
    fprintf(stderr, "perch: a tool has called %s, which is only for handlers in the target\n",
            name);
    abort();
}

#define STAND_IN(name) \
    void name(void);   \
    void name(void)    \
    {                  \
        refuse(#name); \
    }

EACH_SERVICE(STAND_IN)
