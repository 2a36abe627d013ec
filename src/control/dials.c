#include "control/settings.h"

union words {
    struct dials dials;
    uint64_t each[sizeof(struct dials) / sizeof(uint64_t)];
};

struct dials dials_of(const struct settings *settings)
{
    return (struct dials){settings->budget, settings->window, settings->every,
                          settings->burst,  settings->skip,   settings->are_bursts_fixed};
}

void dials_apply(struct dials dials, struct settings *settings)
{
    settings->budget = dials.budget;
    settings->window = dials.window;
    settings->every = dials.every;
    settings->burst = dials.burst;
    settings->skip = dials.skip;
    settings->are_bursts_fixed = dials.are_bursts_fixed;
}

void dials_store(struct shared_dials *shared, struct dials dials)
{
    union words words = {dials};
    uint64_t next = shared->version + 1;
    for (size_t i = 0; i < COUNT_OF(words.each); i++)
        shared->copies[next % 2][i] = words.each[i];
    shared->version = next;
}

struct dials dials_load(const struct shared_dials *shared)
{
    for (;;) {
        union words words;
        uint64_t version = shared->version;
        for (size_t i = 0; i < COUNT_OF(words.each); i++)
            words.each[i] = shared->copies[version % 2][i];
        if (version == shared->version)
            return words.dials;
    }
}
