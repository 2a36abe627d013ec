/* execs [NAME=VALUE] PATH [ARGUMENT...]: fails one exec, and then becomes another program. */
#include "check.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    CHECK(execv("/", argv) == -1);
    if (strchr(argv[1], '='))
        CHECK(putenv(*++argv) == 0);
    CHECK(execv(argv[1], argv + 1) == 0);
}
