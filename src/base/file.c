#include "base/file.h"

#include "base/vec.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

char *file_read_text(int fd, size_t *size)
{
    VEC(char) text = {0};
    for (ssize_t got = 1; got;) {
        vec_reserve(&text, 2048);
        got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        if (got < 0 && errno != EINTR) {
            vec_free(&text);
            return NULL;
        }
        text.count += (size_t)MAX(got, 0);
    }
    text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return text.items;
}

uint64_t text_number_after(const char *text, const char *label, int base)
{
    const char *place = strstr(text, label);
    return place ? strtoull(place + strlen(label), NULL, base) : 0;
}
