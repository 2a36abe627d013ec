/* Pages for gates and pads, each mapped by itself wherever a patch can lead. */
#pragma once

#include "cache/cache.h"

struct gate_page {
    addr_t address;
    uint32_t used; /* by gates, from its start */
    bool has_pads; /* and no gates */
};

struct pad {
    struct range range;
    addr_t site;
};

struct gate_pages {
    struct cache *cache;
    VEC(struct gate_page) list;
    VEC(struct pad) pads;
    size_t mapped; /* the first so many */
};

/* A page with room for a gate near the site, which may be new; or NULL. */
struct gate_page *gate_pages_find(struct gate_pages *pages, const struct maps *maps, addr_t site,
                                  size_t size);

/* Room for a pad of the site that starts within the range; or 0. */
addr_t gate_pages_find_pad(struct gate_pages *pages, const struct maps *maps, addr_t site,
                           struct range within);

void gate_pages_write(const struct gate_pages *pages, addr_t address, struct bytes code);

MUST_USE struct error *gate_pages_map(struct gate_pages *pages, struct injection *injection);
MUST_USE struct error *gate_pages_unmap(struct gate_pages *pages, struct injection *injection);
