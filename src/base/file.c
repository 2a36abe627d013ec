#include "base/file.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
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

int file_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

char *file_read_regular(const char *path, size_t max_size, size_t *size)
{
    AUTO(fd_drop) int fd = file_open_regular(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || !status.st_size || (size_t)status.st_size > max_size)
        return NULL;
    return file_read_text(fd, size);
}
