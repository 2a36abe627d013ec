/* Loads a tool into the controller, and gives it its options. */
#include "tool/builtin.h"
#include "tool/internal.h"

#include <dlfcn.h>
#include <unistd.h>

static struct error *unknown_tool(const char *name)
{
    AUTO(mem_drop) char *names = text_copy("");
    for (const struct builtin_tool *tool = builtin_tools; tool->name; tool++) {
        AUTO(mem_drop) char *before = names;
        names = text_format("%s%s, ", before, tool->name);
    }
    return advise(fail("there is no built-in tool '%s'", name),
                  "name one of %sor give a path with a slash, such as ./%s", names, name);
}

/* The file stays open: the loader tells libraries apart by their names. */
static struct error *unpack_builtin(const char *name, char **path)
{
    const struct builtin_tool *tool = builtin_tools;
    while (tool->name && strcmp(tool->name, name) != 0)
        tool++;
    if (!tool->name)
        return unknown_tool(name);
    int file = memfd_create(name, MFD_CLOEXEC);
    ssize_t size = tool->end - tool->start;
    if (file < 0 || write(file, tool->start, (size_t)size) != size)
        return advise(fail_errno("cannot unpack the tool %s", name), "check `ulimit -f` and `-n`");
    *path = text_format("/proc/self/fd/%d", file);
    return NULL;
}

static size_t name_length(const char *option)
{
    return strcspn(option, "=");
}

/* Past the last, it gives the last. */
static const char *find_option(const char *name, size_t index, size_t *count)
{
    const struct loaded_tool *tool = toolbox.current;
    const char *value = NULL;
    for (size_t i = 0; i < tool->request->options.count; i++) {
        const char *option = tool->request->options.items[i];
        size_t length = name_length(option);
        if (length == strlen(name) && !memcmp(option, name, length)) {
            tool->is_option_asked[i] = true;
            if ((*count)++ <= index)
                value = option + length + (option[length] == '=');
        }
    }
    return value;
}

const char *perch_option(const char *name)
{
    return find_option(name, SIZE_MAX, &(size_t){0});
}

const char *perch_option_at(const char *name, size_t index)
{
    size_t count = 0;
    const char *value = find_option(name, index, &count);
    return index < count ? value : NULL;
}

static struct error *check_options(const struct loaded_tool *tool)
{
    const struct tool_request *request = tool->request;
    for (size_t i = 0; i < request->options.count && !toolbox.error; i++)
        if (!tool->is_option_asked[i])
            return advise(fail("the tool %s has no option '%.*s'", request->name,
                               (int)name_length(request->options.items[i]),
                               request->options.items[i]),
                          "check its spelling; docs/tools.md lists those of the built-in tools");
    return NULL;
}

static struct error *check_is_new(const struct tool_request *request)
{
    if (toolbox.tool_count == MAX_TOOLS)
        return advise(fail("more than %d tools are named", MAX_TOOLS), "name fewer");
    void *loaded =
        strchr(request->name, '/') ? dlopen(request->name, RTLD_NOW | RTLD_NOLOAD) : NULL;
    return loaded ? advise(fail("the tool %s is named twice", request->name),
                           "name it once, or load a copy of its file")
                  : NULL;
}

struct error *tool_load(const struct tool_request *request)
{
    AUTO(mem_drop) char *unpacked = NULL;
    TRY(check_is_new(request));
    if (!strchr(request->name, '/'))
        TRY(unpack_builtin(request->name, &unpacked));
    struct loaded_tool *tool = toolbox.current = &toolbox.tools[toolbox.tool_count];
    *tool = (struct loaded_tool){
        .index = (unsigned)toolbox.tool_count++,
        .request = request,
        .is_option_asked = mem_zeroed(request->options.count + 1, sizeof(bool)),
        .image_offset = toolbox.images_end,
    };

    const char *remedy = "build it with `cc -shared -fPIC $(pkg-config --cflags --libs perch)`, "
                         "for this release of perch or an earlier one";
    void *library = dlopen(unpacked ? unpacked : request->name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return advise(fail("cannot load a tool: %s", dlerror()), "%s", remedy);
    void *start = dlsym(library, "perch_tool_start");
    if (!start)
        return advise(fail("%s has no function perch_tool_start", request->name), "%s", remedy);
    tool->image = tool_image_new(start);
    if (tool_image_size(tool->image) > MIB(1024) - toolbox.images_end)
        return advise(fail("the tool %s is too large", request->name),
                      "tools may have 1 GiB of code and constants");
    toolbox.images_end += (uint32_t)align_up(tool_image_size(tool->image), KIB(64));
    ((void (*)(void))start)();
    return check_options(tool);
}

uint64_t tool_name_handler(perch_handler *handler)
{
    const struct loaded_tool *tool = toolbox.current;
    uint32_t offset = 0;
    struct error *error = handler ? tool_image_admit(tool->image, (void *)handler, &offset) : NULL;
    if (error)
        perch_fail(error->remedy, "%s", error->message);
    error_free(error);
    return handler_name(tool->index, offset ? tool->image_offset + offset : 0);
}
