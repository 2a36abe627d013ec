/* Making the two files, and mapping them here and in the target. */
#include "cache/cache.h"

#include "cache/owner.h"
#include "target/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* One of the two files while it is being set up. */
struct shared_file {
    struct injection *injection;
    int64_t remote; /* the target's descriptor, or -1 */
    int local;
};

static struct error *remote_call(struct injection *injection, const char *what, uint64_t number,
                                 struct range range, uint64_t third)
{
    struct syscall call = {.number = number, .args = {range.start, range_size(range), third}};
    return inject_call(injection, what, &call, NULL);
}

static void shared_file_close(struct shared_file *file)
{
    struct syscall call = {.number = SYS_close, .args = {(uint64_t)file->remote}};
    if (file->remote >= 0)
        error_free(inject_call(file->injection, "close a memory file", &call, NULL));
    fd_drop(&file->local);
}

struct error *cache_advise_descriptors(struct error *error)
{
    return advise(error, "perch needs one descriptor there for a moment; raise the limit with "
                         "`prlimit --pid PID --nofile=N`");
}

static struct error *shared_file_open(struct shared_file *file, const char *name)
{
    struct injection *injection = file->injection;
    uint64_t remote;
    struct syscall call = {
        .number = SYS_memfd_create,
        .args = {inject_string(injection, name), MFD_CLOEXEC | MFD_ALLOW_SEALING},
    };
    struct error *error = inject_call(injection, "make a memory file", &call, &remote);
    if (error && error->number == EMFILE)
        return cache_advise_descriptors(error);
    TRY(error);
    file->remote = (int64_t)remote;

    /* Only a fresh memory file has no name, no size and no seals but the one against exec. */
    AUTO(mem_drop) char *link = text_format("fd/%d", (int)remote);
    struct stat status;
    file->local = process_open_file(injection->process, injection->tid, link, O_RDWR | O_NONBLOCK);
    if (file->local < 0 || fstat(file->local, &status))
        return fail_errno("cannot open a memory file of pid %d", injection->process->pid);
    if (status.st_nlink || status.st_size || fcntl(file->local, F_GET_SEALS) < 0) {
        file->remote = -1;
        return advise(
            fail("pid %d replaced a descriptor that perch was using", injection->process->pid),
            "try again");
    }
    return NULL;
}

static struct error *shared_file_size(const struct shared_file *file, uint64_t size)
{
    if (ftruncate(file->local, (off_t)size))
        return advise(fail_errno("cannot size the cache"), "check `ulimit -f`");
    return NULL;
}

/* `memory` is the controller's mapping, or NULL if that has failed. */
static struct error *shared_file_seal(const struct shared_file *file, void *memory, uint64_t size,
                                      int seals)
{
    if (!memory)
        return advise(fail_errno("cannot map the cache"), "check `ulimit -v`");
    madvise(memory, size, MADV_DONTDUMP);
    if (fcntl(file->local, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return advise(fail_errno("cannot seal the cache"), "perch needs Linux 5.13 or later");
    return NULL;
}

static struct error *map_with(const struct shared_file *file, struct piece piece,
                              uint64_t protection)
{
    struct syscall call = {
        .number = SYS_mmap,
        .args = {piece.range.start, range_size(piece.range), protection,
                 MAP_SHARED | MAP_FIXED_NOREPLACE, (uint64_t)file->remote, piece.file_offset},
    };
    struct error *error = inject_call(file->injection, "map the cache", &call, NULL);
    return error && !error->remedy
               ? advise(error, "check its limits on address space and locked memory, and that no "
                               "policy denies it executable mappings")
               : error;
}

/* How far mapping has come. */
struct mapping_state {
    size_t pieces;
    bool locks; /* new mappings, after mlockall */
    bool is_code_inherited;
};

static struct piece first_page_of(struct piece piece)
{
    piece.range.end = piece.range.start + (uint64_t)getpagesize();
    return piece;
}

static uint64_t locked_bytes(const struct injection *injection)
{
    struct thread_status status = {0};
    process_thread_status(injection->process, injection->tid, &status);
    return status.locked_bytes;
}

/* Whether the process locks each new mapping, as after mlockall. */
static struct error *probe_locking(const struct shared_file *file, struct piece piece, bool *locks)
{
    struct injection *injection = file->injection;
    struct piece page = first_page_of(piece);
    uint64_t before = locked_bytes(injection);
    TRY(map_with(file, page, PROT_NONE));
    *locks = locked_bytes(injection) > before;
    return remote_call(injection, "unmap the cache", SYS_munmap, page.range, 0);
}

static struct error *grow_unlocked(struct injection *injection, struct range page,
                                   struct range whole)
{
    TRY(remote_call(injection, "unlock the cache", SYS_munlock, page, 0));
    return remote_call(injection, "map the cache", SYS_mremap, page, range_size(whole));
}

/* A locked mapping would be filled in at once, and count against a limit. */
static struct error *map_unlocked(const struct shared_file *file, struct piece piece,
                                  uint64_t protection)
{
    struct piece page = first_page_of(piece);
    TRY(map_with(file, page, protection));
    struct error *error = grow_unlocked(file->injection, page.range, piece.range);
    if (error)
        error_free(remote_call(file->injection, "unmap the cache", SYS_munmap, page.range, 0));
    return error && !error->remedy ? advise(error, "check its limits and its security policy")
                                   : error;
}

static struct error *map_piece(const struct shared_file *file, struct piece piece,
                               struct mapping_state *state)
{
    struct injection *injection = file->injection;
    uint64_t protection = PROT_READ | (piece.is_data ? PROT_WRITE : PROT_EXEC);
    if (!state->pieces)
        TRY(probe_locking(file, piece, &state->locks));
    TRY(state->locks ? map_unlocked(file, piece, protection) : map_with(file, piece, protection));
    state->pieces++;
    if (piece.is_data || !state->is_code_inherited)
        TRY(remote_call(injection, "keep the cache from its children", SYS_madvise, piece.range,
                        MADV_DONTFORK));
    return remote_call(injection, "keep the cache out of core dumps", SYS_madvise, piece.range,
                       MADV_DONTDUMP);
}

static struct error *map_arenas(const struct shared_file *file,
                                const struct runtime_geometry *geometry,
                                struct mapping_state *state)
{
    for (size_t i = 0; i < geometry_code_pieces(geometry); i++)
        TRY(map_piece(file, geometry_piece(geometry, i), state));
    return NULL;
}

static struct error *unmap_pieces(struct injection *injection,
                                  const struct runtime_geometry *geometry, size_t count)
{
    /* The first piece says where the others are, so it goes last. */
    while (count--)
        TRY(remote_call(injection, "unmap the cache", SYS_munmap,
                        geometry_piece(geometry, count).range, 0));
    return NULL;
}

static uint64_t code_size(const struct runtime_geometry *geometry)
{
    struct piece last = geometry_piece(geometry, geometry_code_pieces(geometry) - 1);
    return last.file_offset + range_size(last.range);
}

static struct error *share_code(struct cache *cache, struct injection *injection,
                                struct mapping_state *state)
{
    AUTO(shared_file_close) struct shared_file file = {injection, -1, -1};
    uint64_t size = code_size(&cache->geometry);
    TRY(shared_file_open(&file, CODE_FILE_NAME));
    TRY(shared_file_size(&file, size));
    cache->config = owner_map(file.local, size);
    cache->code = (uint8_t *)cache->config;
    TRY(shared_file_seal(&file, cache->code, size, F_SEAL_FUTURE_WRITE));
    cache->config->magic = RUNTIME_MAGIC;
    cache->config->geometry = cache->geometry;
    TRY(map_arenas(&file, &cache->geometry, state));
    cache->file = file.local;
    file.local = -1;
    return NULL;
}

static struct error *share_data(struct slots *slots, struct injection *injection,
                                struct mapping_state *state)
{
    AUTO(shared_file_close) struct shared_file file = {injection, -1, -1};
    const struct runtime_geometry *geometry = &slots->cache->geometry;
    struct piece piece = geometry_piece(geometry, geometry_code_pieces(geometry));
    uint64_t size = range_size(piece.range);
    TRY(shared_file_open(&file, DATA_FILE_NAME));
    TRY(shared_file_size(&file, size));
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.local, 0);
    slots->size = size;
    slots->data = data == MAP_FAILED ? NULL : data;
    TRY(shared_file_seal(&file, slots->data, size, 0));
    slots->board = (struct runtime_board *)slots->data;
    return map_piece(&file, piece, state);
}

bool cache_shadows_are_usable_under(const struct seccomp *seccomp)
{
    return seccomp_allows(seccomp,
                          &(struct syscall){.number = SYS_madvise, .args = {1, 1, MADV_DONTNEED}});
}

bool cache_is_usable_under(const struct seccomp *seccomp)
{
    const struct syscall calls[] = {
        {.number = SYS_futex, .args = {1, FUTEX_WAIT, 1, 1}},
        {.number = SYS_futex, .args = {1, FUTEX_WAKE, 1}},
        {.number = SYS_munmap, .args = {1, 1}},
        {.number = SYS_close, .args = {3}},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (!seccomp_allows(seccomp, &calls[i]))
            return false;
    for (size_t i = 0; i < arch->leaving_syscall_count; i++)
        if (!seccomp_allows(seccomp, &arch->leaving_syscalls[i]))
            return false;
    return true;
}

struct error *cache_refuse_unknown_policy(pid_t pid)
{
    return advise(
        fail("pid %d filters its system calls, and perch cannot tell which it allows", pid),
        "run perch as root outside any container, where it can read seccomp filters");
}

/* Nothing is mapped that could not be used, or not be unmapped again. */
static struct error *check_policy(const struct injection *injection)
{
    pid_t pid = injection->process->pid;
    if (injection->seccomp.is_unknown)
        return cache_refuse_unknown_policy(pid);
    if (!cache_is_usable_under(&injection->seccomp))
        return advise(
            fail("the seccomp filter of pid %d forbids system calls that perch needs", pid),
            "allow those that docs/safety.md lists, such as memfd_create and futex");
    return NULL;
}

struct error *cache_create(struct injection *injection, const struct runtime_geometry *geometry,
                           struct slots **out)
{
    TRY(check_policy(injection));
    struct cache *cache = NEW(struct cache);
    struct slots *slots = NEW(struct slots);
    cache->geometry = *geometry;
    cache->file = -1;
    slots->cache = cache;

    struct mapping_state state = {.is_code_inherited = geometry->may_patch};
    struct error *error = share_code(cache, injection, &state);
    if (!error)
        error = share_data(slots, injection, &state);
    if (error) {
        error_free(unmap_pieces(injection, geometry, state.pieces));
        slots_free(slots);
        cache_free(cache);
        return error;
    }
    cache_lay_out(cache);
    *out = slots;
    return NULL;
}

static addr_t handover_memory(const struct cache *cache)
{
    _Static_assert(sizeof((struct runtime_board *)NULL)->handover >= HANDOVER_SIZE, "too small");
    return cache->geometry.data + offsetof(struct runtime_board, handover);
}

static struct error *map_shadows(const struct shared_file *any, struct piece piece)
{
    static const uint64_t advice[] = {MADV_DONTFORK, MADV_DONTDUMP};
    struct injection *injection = any->injection;
    struct syscall call = {
        .number = SYS_mmap,
        .args = {piece.range.start, range_size(piece.range), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, UINT64_MAX},
    };
    bool locks;
    TRY(probe_locking(any, piece, &locks));
    if (locks)
        return advise(fail("pid %d locks all its memory, and would lock terabytes of shadow",
                           injection->process->pid),
                      "run it without mlockall");
    struct error *error = inject_call(injection, "map shadow memory", &call, NULL);
    if (error)
        return advise(error,
                      "it is only reserved, which vm.overcommit_memory=2 and `ulimit -d` forbid");
    for (size_t i = 0; i < COUNT_OF(advice) && !error; i++)
        error = remote_call(injection, "keep shadow memory to itself", SYS_madvise, piece.range,
                            advice[i]);
    error_free(remote_call(injection, "keep shadow memory small", SYS_madvise, piece.range,
                           MADV_NOHUGEPAGE));
    if (error)
        error_free(remote_call(injection, "unmap the cache", SYS_munmap, piece.range, 0));
    return error;
}

struct error *cache_add_shared(struct injection *injection, const struct cache *cache, int file)
{
    const struct runtime_geometry *geometry = &cache->geometry;
    AUTO(shared_file_close) struct shared_file shared = {injection, -1, -1};
    TRY(handover_descriptor(injection, handover_memory(cache), file, &shared.remote));
    struct piece piece = geometry_piece(geometry, geometry_code_pieces(geometry) + 1);
    TRY(map_piece(&shared, piece, &(struct mapping_state){0}));
    struct error *error =
        geometry->shadows_size
            ? map_shadows(&shared, geometry_piece(geometry, geometry_piece_count(geometry) - 1))
            : NULL;
    if (error)
        error_free(remote_call(injection, "unmap the cache", SYS_munmap, piece.range, 0));
    return error;
}

static struct error *hand_code_over(const struct cache *cache, struct injection *injection,
                                    struct mapping_state *state)
{
    AUTO(shared_file_close) struct shared_file file = {injection, -1, -1};
    TRY(handover_descriptor(injection, handover_memory(cache), cache->file, &file.remote));
    return map_arenas(&file, &cache->geometry, state);
}

/* The handover needs the data file, so here that comes first. */
struct error *cache_join(struct injection *injection, struct cache *cache, struct slots **out)
{
    const struct runtime_geometry *geometry = &cache->geometry;
    TRY(check_policy(injection));
    struct slots *slots = NEW(struct slots);
    slots->cache = cache;

    struct mapping_state state = {0};
    struct error *error = share_data(slots, injection, &state);
    if (!error)
        error = hand_code_over(cache, injection, &state);
    if (error && state.pieces) {
        error_free(unmap_pieces(injection, geometry, state.pieces - 1));
        error_free(remote_call(injection, "unmap the cache", SYS_munmap,
                               geometry_piece(geometry, geometry->arena_count).range, 0));
    }
    if (error)
        slots_free(slots);
    else
        *out = slots;
    return error;
}

struct error *cache_remove(struct injection *injection, const struct runtime_geometry *geometry)
{
    return unmap_pieces(injection, geometry, geometry_piece_count(geometry));
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    if (cache->config)
        owner_unmap(cache->config, code_size(&cache->geometry));
    fd_drop(&cache->file);
    free(cache->marks);
    free(cache);
}

void slots_free(struct slots *slots)
{
    if (!slots)
        return;
    if (slots->data)
        munmap(slots->data, slots->size);
    vec_free(&slots->free);
    free(slots);
}

bool cache_is_mapped(const struct cache *cache, const struct process *process)
{
    uint8_t seen[offsetof(struct runtime_config, slots_used)];
    return process_read(process, cache->geometry.code, seen, sizeof seen) &&
           !memcmp(seen, cache->code, sizeof seen);
}
