#include "base/pool.h"

#include <stdlib.h>
#include <string.h>

struct pool_page {
    struct pool_page *previous;
    _Alignas(uint64_t) uint8_t bytes[KIB(64)];
};

struct pool_spare {
    struct pool_spare *next;
};

void *pool_alloc(struct pool *pool, size_t size)
{
    struct pool_spare *spare = pool->spares;
    if (spare) {
        pool->spares = spare->next;
        return memset(spare, 0, size);
    }
    size = align_up(size, sizeof(uint64_t));
    if (!pool->page || pool->used + size > sizeof pool->page->bytes) {
        struct pool_page *page = NEW(struct pool_page);
        page->previous = pool->page;
        *pool = (struct pool){.page = page};
    }
    pool->used += size;
    return pool->page->bytes + pool->used - size;
}

void pool_release(struct pool *pool, void *object)
{
    struct pool_spare *spare = object;
    spare->next = pool->spares;
    pool->spares = spare;
}

void pool_free(struct pool *pool)
{
    pool->spares = NULL;
    while (pool->page) {
        struct pool_page *page = pool->page;
        pool->page = page->previous;
        free(page);
    }
}
