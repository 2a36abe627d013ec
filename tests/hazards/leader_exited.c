/* The leader has exited, so its maps read empty and it cannot be seized. */
#include "hazard.h"

#include <stdlib.h>

static void *outlive(void *leader)
{
    hazard_join((pthread_t)leader);
    hazard_repeat(hazard_busy);
    exit(hazard_passed());
}

int main(void)
{
    hazard_must_trace("hazard_work");
    hazard_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
