#include "adapt/formats.h"

#include "base/library.h"

#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <tracefs.h>
#include <unistd.h>

#define USUAL_PLACE "/sys/kernel/tracing"
#define CALL(tracefs, name) LIBRARY_FUNCTION((tracefs)->library, name)

struct tracefs {
    void *library;
    int mount; /* or -1 */
    struct tep_handle *formats;
};

static int mount_privately(void)
{
    AUTO(fd_drop) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

/* Left to itself, the library would mount tracefs for the whole system. */
struct error *tracefs_open(struct tracefs **out)
{
    AUTO(tracefs_drop) struct tracefs *tracefs = NEW(struct tracefs);
    bool is_mounted = !access(USUAL_PLACE "/events", X_OK);
    tracefs->mount = is_mounted ? -1 : mount_privately();
    if (!is_mounted && tracefs->mount < 0)
        return advise(fail_errno("cannot read tracefs"), "run perch as root");
    tracefs->library = dlopen("libtracefs.so.1", RTLD_LAZY);
    if (!tracefs->library || !CALL(tracefs, tracefs_set_tracing_dir))
        return advise(fail("cannot load libtracefs 1.6 or later"), "install libtracefs1");

    AUTO(mem_drop)
    char *place =
        is_mounted ? text_copy(USUAL_PLACE) : text_format("/proc/self/fd/%d", tracefs->mount);
    CALL(tracefs, tracefs_set_tracing_dir)(place);
    CALL(tracefs, tep_set_loglevel)(TEP_LOG_NONE);
    tracefs->formats = CALL(tracefs, tep_alloc)();
    if (!tracefs->formats)
        abort();
    *out = TAKE(tracefs);
    return NULL;
}

void tracefs_drop(struct tracefs **tracefs)
{
    if (!*tracefs)
        return;
    if ((*tracefs)->formats)
        CALL(*tracefs, tep_free)((*tracefs)->formats);
    fd_drop(&(*tracefs)->mount);
    free(TAKE(*tracefs));
}

struct tep_event *tracefs_tracepoint(struct tracefs *tracefs, const char *name)
{
    const char *event = strchr(name, ':') + 1;
    AUTO(mem_drop) char *system = text_format("%.*s", (int)(event - name - 1), name);
    struct tep_event *known =
        CALL(tracefs, tep_find_event_by_name)(tracefs->formats, system, event);
    if (known)
        return known;
    int size = 0;
    AUTO(mem_drop)
    char *format = CALL(tracefs, tracefs_event_file_read)(NULL, system, event, "format", &size);
    if (format)
        CALL(tracefs, tep_parse_event)(tracefs->formats, format, (unsigned long)size, system);
    return CALL(tracefs, tep_find_event_by_name)(tracefs->formats, system, event);
}

uint64_t tracefs_id(const struct tep_event *tracepoint)
{
    return (uint64_t)tracepoint->id;
}

char *tracefs_describe(const struct tracefs *tracefs, struct tep_event *tracepoint,
                       struct bytes hit)
{
    struct trace_seq text;
    CALL(tracefs, trace_seq_init)(&text);
    CALL(tracefs, tep_print_fields)(&text, (void *)hit.data, (int)hit.size, tracepoint);
    CALL(tracefs, trace_seq_terminate)(&text);
    char *fields = text_copy(text.buffer + strspn(text.buffer, " "));
    CALL(tracefs, trace_seq_destroy)(&text);
    return fields;
}
