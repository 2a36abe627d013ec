/* Threads that read the chunks of a trace together. Each member takes the next chunk, works on it
 * alongside the others, and waits for its turn to finish it. So what depends on order sees the
 * order of the file, and memory holds one chunk for each member. */
#pragma once

#include "trace/file.h"

struct crew_task {
    enum chunk_type type; /* other chunks are passed over */
    struct range offsets;
    /* Runs alongside other members. Returns false if the body makes no sense. */
    bool (*work)(void *member, struct bytes body);
    /* Runs alone, while the body lasts. For a damaged chunk `work` may not have run. */
    void (*finish)(void *member, const struct chunk *chunk, bool is_sound);
    const bool *stop; /* if not NULL, no chunk is taken once `finish` has set this */
};

/* `members` is an array of `count` items of the given size. */
void crew_run(const struct trace_file *file, const struct crew_task *task, void *members,
              size_t count, size_t size);

/* Calls the function for each member, all at once as far as threads can be started. */
void crew_each(void (*run)(void *member), void *members, size_t count, size_t size);

/* How many members are worth having for so many bytes of work. */
size_t crew_size_for(uint64_t bytes);
