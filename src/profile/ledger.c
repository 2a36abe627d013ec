#include "profile/ledger.h"

void ledger_open(struct ledger *ledger, const struct catalog *catalog)
{
    *ledger = (struct ledger){
        .catalog = catalog,
        .by_thread = mem_zeroed(catalog->threads.count, sizeof(uint64_t)),
    };
}

void ledger_close(struct ledger *ledger)
{
    tally_free(&ledger->edges);
    tally_free(&ledger->runs);
    tally_free(&ledger->landings);
    tally_free(&ledger->entries);
    map_free(&ledger->by_window);
    free(TAKE(ledger->by_thread));
}

void ledger_absorb(struct ledger *ledger, struct ledger *other)
{
    vec_each (edge, &other->edges)
        parts_add(&tally_get(&ledger->edges, &edge->key)->parts, &edge->parts);
    vec_each (run, &other->runs)
        ledger_add_run(ledger, &run->key, run->count);
    vec_each (landing, &other->landings)
        tally_get(&ledger->landings, &landing->key)->count += landing->count;
    vec_each (entry, &other->entries)
        tally_get(&ledger->entries, &entry->key)->count += entry->count;
    map_each (entry, &other->by_window)
        ledger_add_to_window(ledger, entry->key, entry->value);
    for (size_t i = 0; i < ledger->catalog->threads.count; i++)
        ledger->by_thread[i] += other->by_thread[i];
    ledger_close(other);
}

struct ledger_edge *ledger_edge_of(struct ledger *ledger, const struct replayed_branch *branch)
{
    struct edge_key key = {
        .from = block_locate_branch(branch->block),
        .to =
            catalog_locate(ledger->catalog, branch->block->module->space, branch->next, branch->to),
        .transfer = transfer_of(branch),
    };
    return tally_get(&ledger->edges, &key);
}

void ledger_add_to_window(struct ledger *ledger, uint64_t window, uint64_t branches)
{
    if (branches && ledger->catalog->detail == DETAIL_CODE)
        map_set(&ledger->by_window, window, map_get(&ledger->by_window, window) + branches);
}

void ledger_add_run(struct ledger *ledger, const struct run_key *key, uint64_t count)
{
    tally_get(&ledger->runs, key)->count += count;
}
