/* A ptrace stop makes epoll_wait and its like fail with EINTR. The program must not see that. */
#include "hazard.h"
#include "waits.h"

int main(void)
{
    waits_start(12);
    hazard_repeat(hazard_idle);
    return hazard_passed();
}
