/* pthread_cancel unwinds from a signal handler, through a blocked or a running thread. */
#include "hazard.h"

#include <semaphore.h>

static sem_t started;

__attribute__((noipa)) static void note_cleanup(void *cleaned)
{
    *(bool *)cleaned = true;
}

static void *block(void *cleaned)
{
    pthread_cleanup_push(note_cleanup, cleaned);
    CHECK(sem_post(&started) == 0);
    pause();
    pthread_cleanup_pop(false);
    return NULL;
}

static void *spin(void *cleaned)
{
    pthread_cleanup_push(note_cleanup, cleaned);
    CHECK(sem_post(&started) == 0);
    CHECK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL) == 0);
    for (;;)
        hazard_work(1);
    pthread_cleanup_pop(false);
    return NULL;
}

static void cancel(void *(*victim)(void *))
{
    bool cleaned = false;
    void *result;
    pthread_t thread = hazard_thread(victim, &cleaned);
    CHECK(sem_wait(&started) == 0);
    hazard_sleep(1000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && cleaned);
}

static void cancel_both(void)
{
    cancel(block);
    cancel(spin);
}

int main(void)
{
    CHECK(sem_init(&started, 0, 0) == 0);
    hazard_must_trace("note_cleanup");
    hazard_repeat(cancel_both);
    return hazard_passed();
}
