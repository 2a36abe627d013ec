#include "base/pool.h"

#include <stdlib.h>

struct pool_page {
    struct pool_page *previous;
    _Alignas(uint64_t) uint8_t bytes[KIB(64)];
};

void *pool_alloc(struct pool *pool, size_t size)
{
    size = align_up(size, sizeof(uint64_t));
    if (!pool->page || pool->used + size > sizeof pool->page->bytes) {
        struct pool_page *page = NEW(struct pool_page);
        page->previous = pool->page;
        *pool = (struct pool){.page = page};
    }
    pool->used += size;
    return pool->page->bytes + pool->used - size;
}

void pool_free(struct pool *pool)
{
    while (pool->page) {
        struct pool_page *page = pool->page;
        pool->page = page->previous;
        free(page);
    }
}
