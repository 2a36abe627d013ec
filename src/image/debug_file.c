#include "image/debug_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *path_for(struct bytes build_id)
{
    static const char digits[] = "0123456789abcdef";
    AUTO(mem_drop) char *hex = mem_zeroed(build_id.size + 1, 2);
    for (size_t i = 0; i < build_id.size; i++) {
        hex[2 * i] = digits[build_id.data[i] / 16];
        hex[2 * i + 1] = digits[build_id.data[i] % 16];
    }
    return text_format("/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
}

/* Merely opening a device or a FIFO has effects, so look before opening. */
static int open_regular(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    AUTO(fd_drop) int found = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    struct stat status;
    if (found < 0 || fstat(found, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    AUTO(mem_drop) char *same_file = text_format("/proc/self/fd/%d", found);
    return open(same_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int image_debug_file_open(int root, struct bytes build_id)
{
    if (root < 0 || build_id.size < 2)
        return -1;
    AUTO(mem_drop) char *path = path_for(build_id);
    return open_regular(root, path);
}

static Elf *find_under(int root, struct bytes build_id, int *fd)
{
    *fd = image_debug_file_open(root, build_id);
    Elf *elf = image_file_open(*fd, build_id);
    if (!elf)
        fd_drop(fd);
    return elf;
}

Elf *image_debug_file_find(int root, struct bytes build_id, int *fd)
{
    Elf *elf = find_under(root, build_id, fd);
    if (elf)
        return elf;
    AUTO(fd_drop) int own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return find_under(own_root, build_id, fd);
}
