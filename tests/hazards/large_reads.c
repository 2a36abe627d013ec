/* Reads of the memory devices and getrandom never block, yet a stop makes them return short. */
#include "hazard.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/uio.h>

enum {
    ZEROS = 8 << 20,
    RANDOM_BYTES = 1 << 19,
    FIRST_PIECE = 1000,
};

static char buffer[ZEROS];
static int zero, urandom;

static void read_each_way(int device, size_t size)
{
    struct iovec pieces[] = {{buffer, FIRST_PIECE}, {buffer + FIRST_PIECE, size - FIRST_PIECE}};
    CHECK(read(device, buffer, size) == (ssize_t)size);
    CHECK(pread(device, buffer, size, 0) == (ssize_t)size);
    CHECK(readv(device, pieces, LENGTH(pieces)) == (ssize_t)size);
}

static void read_everything(void)
{
    read_each_way(urandom, RANDOM_BYTES);
    CHECK(getrandom(buffer, RANDOM_BYTES, 0) == RANDOM_BYTES);
    read_each_way(zero, ZEROS);
}

int main(void)
{
    zero = open("/dev/zero", O_RDONLY);
    urandom = open("/dev/urandom", O_RDONLY);
    CHECK(zero >= 0 && urandom >= 0);
    hazard_repeat(read_everything);
    return hazard_passed();
}
