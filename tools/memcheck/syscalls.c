/* Checks what a system call is given, and marks what it has written. Any address may be bad, so
 * memory is read only through perch_read. */
#include "syscalls.h"

#include <asm/ioctls.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/sched.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    MOST_PIECES = 1024,
    LONGEST_PATH = 4096,
};

struct visit {
    struct perch_state *state;
    const struct parameter *parameter;
    uint32_t code; /* for a complaint */
    uint64_t arguments[PARAMETERS];
    bool is_after;
    bool has_faulted; /* so it looks for the address that the kernel could not use */
    uint64_t result;
};

HANDLER_INLINE bool fetch(const struct visit *v, void *out, perch_addr address, size_t size)
{
    return address && perch_read(v->state, out, address, size) == size;
}

/* The top byte may be a tag. Other addresses have no shadow. */
HANDLER_INLINE bool is_possible(perch_addr address)
{
    return address && !(address << 8 >> 56);
}

PERCH_HANDLER static void touch(const struct visit *v, enum way way, perch_addr start,
                                uint64_t size)
{
    char byte;
    if (v->has_faulted && size && v->parameter->name &&
        !(fetch(v, &byte, start, 1) && fetch(v, &byte, start + size - 1, 1)))
        complain(v->state,
                 (struct complaint){FAULT_PARAMETER_FORBIDDEN, v->code, .address = start});
    if (v->has_faulted || !is_possible(start))
        return;
    if (v->is_after && way == WAY_OUT)
        marks_store(v->state, start, size, MARK_DEFINED);
    if (v->is_after || !v->parameter->name)
        return;
    uint64_t forbidden = marks_find(v->state, start, size, (uint8_t)FORBIDDEN_BITS);
    uint64_t undefined =
        way == WAY_IN && forbidden == size ? marks_find(v->state, start, size, UINT8_MAX) : size;
    if (forbidden < size)
        complain(v->state, (struct complaint){FAULT_PARAMETER_FORBIDDEN, v->code,
                                              .address = start + forbidden});
    else if (undefined < size)
        complain(v->state, (struct complaint){FAULT_PARAMETER_UNDEFINED, v->code,
                                              .address = start + undefined});
}

/* With its zero, or the first byte that cannot be read. */
PERCH_HANDLER static uint64_t size_of_string(const struct visit *v, perch_addr start)
{
    char part[256];
    for (uint64_t done = 0; done < LONGEST_PATH; done += sizeof part) {
        size_t size = perch_read(v->state, part, start + done, sizeof part);
        for (size_t i = 0; i < size; i++)
            if (!part[i])
                return done + i + 1;
        if (size < sizeof part)
            return done + size + 1;
    }
    return LONGEST_PATH;
}

/* `most` is how many bytes have been written, afterwards. */
PERCH_HANDLER static void touch_vector(const struct visit *v, enum way way, perch_addr vector,
                                       uint64_t count, uint64_t most)
{
    struct iovec pieces[MOST_PIECES];
    count = SMALLER(count, MOST_PIECES);
    if ((v->is_after && way != WAY_OUT) || !fetch(v, pieces, vector, count * sizeof *pieces))
        return;
    for (size_t i = 0; i < count && most; i++) {
        uint64_t size = SMALLER(pieces[i].iov_len, most);
        touch(v, way, (uintptr_t)pieces[i].iov_base, size);
        most -= size;
    }
}

PERCH_HANDLER static void touch_message(const struct visit *v, perch_addr address, uint64_t most)
{
    enum way way = v->parameter->way;
    struct msghdr message;
    if (!fetch(v, &message, address, sizeof message))
        return;
    touch_vector(v, way, (uintptr_t)message.msg_iov, message.msg_iovlen, most);
    if (!v->is_after || way != WAY_OUT)
        return;
    touch(v, way, address, sizeof message);
    touch(v, way, (uintptr_t)message.msg_name, message.msg_namelen);
    touch(v, way, (uintptr_t)message.msg_control, message.msg_controllen);
}

PERCH_HANDLER static void touch_messages(const struct visit *v, perch_addr address, uint64_t count)
{
    for (uint64_t i = 0; i < SMALLER(count, MOST_PIECES); i++, address += sizeof(struct mmsghdr)) {
        perch_addr length_at = address + offsetof(struct mmsghdr, msg_len);
        uint32_t length = UINT32_MAX;
        if (v->is_after && fetch(v, &length, length_at, sizeof length))
            touch(v, WAY_OUT, length_at, sizeof length);
        touch_message(v, address, length);
    }
}

/* Their buffers count as written from when they are submitted. */
PERCH_HANDLER static void touch_requests(const struct visit *v, perch_addr list)
{
    for (uint64_t i = 0; i < SMALLER(v->result, MOST_PIECES); i++) {
        perch_addr address;
        struct iocb request;
        if (!fetch(v, &address, list + i * sizeof address, sizeof address) ||
            !fetch(v, &request, address, sizeof request))
            return;
        if (request.aio_lio_opcode == IOCB_CMD_PREAD)
            touch(v, WAY_OUT, request.aio_buf, request.aio_nbytes);
        else if (request.aio_lio_opcode == IOCB_CMD_PREADV)
            touch_vector(v, WAY_OUT, request.aio_buf, request.aio_nbytes, UINT64_MAX);
    }
}

/* The oldest requests do not say what they write. None of those has more than a termios. */
PERCH_HANDLER static void touch_ioctl(const struct visit *v, perch_addr address)
{
    const uint64_t largest_old = 64;
    uint32_t request = (uint32_t)v->arguments[1];
    struct ifconf list;
    if (request == SIOCGIFCONF && fetch(v, &list, address, sizeof list))
        touch(v, WAY_OUT, (uintptr_t)list.ifc_buf, (uint32_t)list.ifc_len);
    if (_IOC_DIR(request) & _IOC_READ)
        touch(v, WAY_OUT, address, _IOC_SIZE(request));
    else if (_IOC_DIR(request) == _IOC_NONE)
        touch(v, WAY_OUT, address, largest_old);
}

PERCH_HANDLER static void touch_polled(const struct visit *v, perch_addr address, uint64_t count)
{
    for (uint64_t i = 0; !v->is_after && i < SMALLER(count, MOST_PIECES); i++)
        touch(v, WAY_IN, address + i * sizeof(struct pollfd), sizeof(int));
    touch(v, WAY_OUT, address, count * sizeof(struct pollfd));
}

PERCH_HANDLER static void touch_strings(const struct visit *v, perch_addr list)
{
    perch_addr string;
    for (uint64_t i = 0;
         i < MOST_PIECES && fetch(v, &string, list + i * sizeof string, sizeof string) && string;
         i++)
        touch(v, WAY_IN, string, size_of_string(v, string));
}

/* With other commands the register may hold anything. */
PERCH_HANDLER static void touch_fcntl(const struct visit *v, perch_addr address)
{
    uint32_t command = (uint32_t)v->arguments[1];
    if (command == F_GETLK || command == F_OFD_GETLK)
        touch(v, WAY_OUT, address, sizeof(struct flock));
    else if (command == F_GETOWN_EX || command == F_GET_RW_HINT)
        touch(v, WAY_OUT, address, sizeof(uint64_t));
}

/* glibc has the id written to a thread's descriptor, and cleared there at its end. */
PERCH_HANDLER static void note_descriptor(const struct perch_state *state, uint64_t flags,
                                          perch_addr written, perch_addr cleared)
{
    if (flags & CLONE_THREAD && written == cleared && is_possible(written) &&
        written % sizeof(uint64_t) == 0 && knows_all_blocks(process_of(state)))
        marks_store(state, written + sizeof(int), sizeof(int), MARKS_OF_THREAD_ID >> 56);
}

PERCH_HANDLER static void touch_clone(const struct visit *v, perch_addr address)
{
    struct clone_args arguments;
    if (!fetch(v, &arguments, address, CLONE_ARGS_SIZE_VER0))
        return;
    touch(v, WAY_OUT, arguments.flags & CLONE_PIDFD ? arguments.pidfd : 0, sizeof(int));
    touch(v, WAY_OUT, arguments.flags & CLONE_PARENT_SETTID ? arguments.parent_tid : 0,
          sizeof(int));
    note_descriptor(v->state, arguments.flags, arguments.parent_tid, arguments.child_tid);
}

PERCH_HANDLER static void touch_parameter(const struct visit *v, perch_addr address)
{
    const struct parameter *parameter = v->parameter;
    const uint64_t page = 4096;
    enum way way = parameter->way;
    uint64_t argument = v->arguments[parameter->argument];
    uint64_t count = parameter->unit == 1 ? argument : (uint32_t)argument;
    uint64_t most = v->is_after ? v->result : UINT64_MAX;
    uint32_t length = 0;
    switch (parameter->extent) {
    case EXTENT_FIXED:
        return touch(v, way, address, parameter->unit);
    case EXTENT_COUNTED:
        return touch(v, way, address, count * parameter->unit);
    case EXTENT_RESULT:
        return touch(v, way, address, SMALLER(count, most) * parameter->unit);
    case EXTENT_STRING:
        return touch(v, way, address, size_of_string(v, address));
    case EXTENT_VECTOR:
        return touch_vector(v, way, address, (uint32_t)argument, most);
    case EXTENT_LENGTH_AT:
        return touch(v, way, address, fetch(v, &length, argument, sizeof length) ? length : 0);
    case EXTENT_BITS:
        return touch(v, way, address, ((uint32_t)argument + UINT64_C(7)) / 8);
    case EXTENT_POLLED:
        return touch_polled(v, address, (uint32_t)argument);
    case EXTENT_PAGES:
        return touch(v, way, address, v->is_after ? (argument + page - 1) / page : 0);
    case EXTENT_MESSAGE:
        return touch_message(v, address, most);
    case EXTENT_MESSAGES:
        return touch_messages(v, address, SMALLER((uint32_t)argument, most));
    case EXTENT_STRINGS:
        return touch_strings(v, address);
    case EXTENT_FCNTL:
        return touch_fcntl(v, address);
    case EXTENT_IOCTL:
        return touch_ioctl(v, address);
    case EXTENT_CLONE3:
        return touch_clone(v, address);
    case EXTENT_QUEUED:
        return touch(v, way, address, sizeof(long) + most);
    default:
        return touch_requests(v, address);
    }
}

/* The table's place plus one, or 0. */
HANDLER_INLINE uint32_t place_of(const struct perch_state *state)
{
    uint64_t number = perch_data(state);
    return number < SYSCALL_NUMBERS ? ground_of(state)->syscalls[number] : 0;
}

/* Of a scalar, the half that an int has is checked. */
PERCH_HANDLER static void visit_all(struct visit v)
{
    uint32_t place = place_of(v.state) - 1;
    for (unsigned i = 0; i < PARAMETERS; i++)
        v.arguments[i] =
            i ? perch_get(v.state, PERCH_SYSCALL_ARGUMENT + i) : *perch_call_data(v.state);
    for (unsigned i = 0; i < PARAMETERS; i++) {
        v.parameter = &system_calls[place].parameters[i];
        v.code = place * 8 + i;
        bool is_checked = !v.is_after && v.parameter->name;
        if (is_checked && !v.has_faulted &&
            (uint32_t)undefined_in(v.state, PERCH_SYSCALL_ARGUMENT + i))
            complain(v.state, (struct complaint){FAULT_PARAMETER_UNDEFINED, .size = v.code});
        if (v.arguments[i] && v.parameter->way &&
            (is_checked || (v.is_after && (v.parameter->way == WAY_OUT ||
                                           v.parameter->extent == EXTENT_MESSAGES))))
            touch_parameter(&v, v.arguments[i]);
    }
    /* CPUs differ in which of these two it is. */
    for (unsigned i = 3; v.is_after && place == PLACE_OF_CLONE && i <= 4; i++)
        note_descriptor(v.state, v.arguments[0], v.arguments[2], v.arguments[i]);
}

/* glibc keeps the stack of a thread that ends, after it has released all but the top. What is left
 * there must not keep blocks reachable. */
PERCH_HANDLER static void follow_end_of_thread(struct perch_state *state)
{
    const uint64_t largest_top = 256 << 10;
    struct checked_thread *thread = thread_of(state);
    uint64_t top = perch_get(state, PERCH_STACK_POINTER) - thread->released_end;
    if (perch_data(state) == SYS_exit && top < largest_top)
        marks_store(state, thread->released_end, top, ground_of(state)->fresh);
    thread->released_end = perch_data(state) == SYS_madvise
                               ? perch_get(state, PERCH_SYSCALL_ARGUMENT) +
                                     perch_get(state, PERCH_SYSCALL_ARGUMENT + 1)
                               : 0;
}

/* A child in this memory runs unseen. That of posix_spawn has a stack of its own, and leaves the
 * heap alone. */
PERCH_HANDLER static bool invites_guest(const struct perch_state *state)
{
    uint64_t flags = perch_get(state, PERCH_SYSCALL_ARGUMENT);
    perch_addr stack = perch_get(state, PERCH_SYSCALL_ARGUMENT + 1);
    bool is_spawn = flags & CLONE_VFORK && stack && stack != perch_get(state, PERCH_STACK_POINTER);
    return place_of(state) == PLACE_OF_VFORK + 1 ||
           (place_of(state) == PLACE_OF_CLONE + 1 &&
            (flags & (CLONE_VM | CLONE_THREAD)) == CLONE_VM && !is_spawn);
}

PERCH_HANDLER void before_syscall(struct perch_state *state)
{
    if (invites_guest(state))
        process_of(state)->has_had_guest = true;
    follow_end_of_thread(state);
    *perch_call_data(state) = perch_get(state, PERCH_SYSCALL_ARGUMENT);
    if (place_of(state) && !thread_of(state)->is_in_allocator)
        visit_all((struct visit){.state = state});
    thread_of(state)->dirty &= ~(UINT64_C(1) << perch_register_number(state, PERCH_RESULT));
}

/* What glibc's allocator takes for itself is forbidden until it hands that out. */
PERCH_HANDLER static void follow_heap_end(struct perch_state *state, perch_addr end)
{
    const uint64_t most_forbidden = 1 << 20;
    struct checked_process *process = process_of(state);
    const struct checked_thread *thread = thread_of(state);
    perch_addr old = process->heap_end;
    process->heap_end = end;
    if (!old || end <= old)
        return;
    perch_shadow_clear(state, ground_of(state)->marks, old, end - old);
    if (knows_all_blocks(process) && thread->is_in_allocator && thread->call.hook & TRAIT_GLIBC)
        marks_set(state, old, SMALLER(end - old, most_forbidden), MARK_FORBIDDEN);
}

PERCH_HANDLER void after_syscall(struct perch_state *state)
{
    uint64_t result = perch_get(state, PERCH_RESULT);
    bool is_interrupted = result == (uint64_t)-EINTR;
    if (place_of(state) == PLACE_OF_BRK + 1)
        follow_heap_end(state, result);
    else if (place_of(state) && result == (uint64_t)-EFAULT)
        visit_all((struct visit){.state = state, .has_faulted = true});
    else if (place_of(state) && ((int64_t)result >= 0 || is_interrupted))
        visit_all((struct visit){
            .state = state, .is_after = true, .result = is_interrupted ? 0 : result});
}
