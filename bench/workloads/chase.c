/* chase LISTS LENGTH WALKS [heads]: walks linked lists whose nodes lie scattered, one after another
 * in a random order, and prints a checksum. Each list is a hot data stream. With `heads`, it first
 * prints where each starts. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct node {
    struct node *next;
    char payload[56];
};

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 88172645463325252;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state % limit;
}

__attribute__((noinline)) static uint64_t walk(const struct node *node)
{
    uint64_t sum = 0;
    for (; node; node = node->next)
        sum = sum * 31 + (uintptr_t)node / sizeof *node % 64;
    return sum;
}

int main(int argc, char **argv)
{
    size_t lists = argc > 3 ? strtoul(argv[1], NULL, 10) : 0;
    size_t length = lists ? strtoul(argv[2], NULL, 10) : 0;
    size_t count = lists * length;
    if (!count)
        return 2;
    struct node *nodes = aligned_alloc(4096, (count + 63) / 64 * 4096);
    size_t *order = calloc(count, sizeof *order);
    if (!nodes || !order)
        return 1;
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t i = 0; i < count; i++)
        nodes[order[i]].next = (i + 1) % length ? &nodes[order[i + 1]] : NULL;
    for (size_t i = 0; argc > 4 && i < lists; i++)
        printf("%p\n", (void *)&nodes[order[i * length]]);
    uint64_t checksum = 0;
    for (uint64_t walks = strtoul(argv[3], NULL, 10); walks; walks--)
        checksum += walk(&nodes[order[random_below(lists) * length]]);
    printf("%" PRIu64 "\n", checksum);
    return 0;
}
