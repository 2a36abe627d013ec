/* late_exec COMMAND...: its child shares its memory until a byte comes on standard input, and then
 * runs the command. */
#include "check.h"

#include <sys/wait.h>

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    pid_t child = vfork();
    if (child == 0) {
        char byte;
        CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 1);
        CHECK(execv(argv[1], argv + 1) == 0);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
