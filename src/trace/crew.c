#include "trace/crew.h"

#include "base/thread.h"

#include <sched.h>

enum {
    /* Each has tables of its own, which take memory and time to fill. */
    MAX_MEMBERS = 16,
    BYTES_PER_MEMBER = 4 << 20,
};

struct crew {
    const struct trace_file *file;
    const struct crew_task *task;

    /* The lock guards the rest, and is held while a chunk is finished. */
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    uint64_t offset;
    uint64_t taken;
    uint64_t finished;
};

struct hand {
    struct crew *crew;
    void *member;
};

struct helper {
    void (*run)(void *member);
    void *member;
    pthread_t thread;
    bool is_started;
};

struct ticket {
    uint64_t turn;
    struct chunk chunk;
    bool is_found; /* false if the file has changed since it was opened */
};

static bool take_chunk(struct crew *crew, struct ticket *ticket)
{
    const struct crew_task *task = crew->task;
    while (crew->offset < task->offsets.end && !(task->stop && *task->stop)) {
        ticket->is_found =
            trace_file_find_chunk(crew->file, crew->offset, &ticket->chunk) == CHUNK_SOUND;
        crew->offset = ticket->is_found ? ticket->chunk.end : task->offsets.end;
        if (!ticket->is_found || ticket->chunk.header.type == task->type) {
            ticket->turn = crew->taken++;
            return true;
        }
    }
    return false;
}

static void lend_hand(void *argument)
{
    const struct hand *hand = argument;
    struct crew *crew = hand->crew;
    AUTO(chunk_loader_drop) struct chunk_loader loader = {0};
    struct ticket ticket = {0};

    pthread_mutex_lock(&crew->lock);
    while (take_chunk(crew, &ticket)) {
        pthread_mutex_unlock(&crew->lock);
        struct bytes body;
        bool is_sound = ticket.is_found && chunk_load(&loader, crew->file, &ticket.chunk, &body) &&
                        crew->task->work(hand->member, body);

        pthread_mutex_lock(&crew->lock);
        while (crew->finished != ticket.turn)
            pthread_cond_wait(&crew->turn_passed, &crew->lock);
        crew->task->finish(hand->member, &ticket.chunk, is_sound);
        crew->finished++;
        pthread_cond_broadcast(&crew->turn_passed);
    }
    pthread_mutex_unlock(&crew->lock);
}

static void *help(void *argument)
{
    const struct helper *helper = argument;
    helper->run(helper->member);
    return NULL;
}

void crew_each(void (*run)(void *member), void *members, size_t count, size_t size)
{
    AUTO(mem_drop) struct helper *helpers = mem_zeroed(count, sizeof *helpers);
    for (size_t i = 0; i < count; i++) {
        struct helper *helper = &helpers[i];
        *helper = (struct helper){.run = run, .member = (char *)members + i * size};
        helper->is_started = i > 0 && !thread_start_without_signals(&helper->thread, help, helper);
    }
    for (size_t i = 0; i < count; i++) {
        if (helpers[i].is_started)
            pthread_join(helpers[i].thread, NULL);
        else
            help(&helpers[i]);
    }
}

void crew_run(const struct trace_file *file, const struct crew_task *task, void *members,
              size_t count, size_t size)
{
    struct crew crew = {.file = file, .task = task, .offset = task->offsets.start};
    pthread_mutex_init(&crew.lock, NULL);
    pthread_cond_init(&crew.turn_passed, NULL);

    AUTO(mem_drop) struct hand *hands = mem_zeroed(count, sizeof *hands);
    for (size_t i = 0; i < count; i++)
        hands[i] = (struct hand){&crew, (char *)members + i * size};
    crew_each(lend_hand, hands, count, sizeof *hands);

    pthread_cond_destroy(&crew.turn_passed);
    pthread_mutex_destroy(&crew.lock);
}

size_t crew_size_for(uint64_t bytes)
{
    cpu_set_t allowed;
    /* The call fails on a machine with more CPUs than the set holds. */
    int cpus = sched_getaffinity(0, sizeof allowed, &allowed) ? MAX_MEMBERS : CPU_COUNT(&allowed);
    return MIN((size_t)MIN(cpus, MAX_MEMBERS), 1 + bytes / BYTES_PER_MEMBER);
}
