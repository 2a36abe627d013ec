#include "control/session.h"

#include "base/clock.h"
#include "base/thread.h"
#include "control/preflight.h"
#include "control/remote.h"
#include "target/family.h"
#include "tool/toolbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The front's wake-ups count against the budget too, so they are rare once all is under way. */
#define QUICK_TICK (100 * MILLISECOND)
#define SLOW_TICK (500 * MILLISECOND)
#define SETTLED_AFTER SECOND
#define HANG (15 * SECOND)

/* Memory that the two processes share. */
struct channel {
    struct progress progress;
    struct roster roster;
    struct mailbox mailbox;
    int launch_errno;
    bool has_finished;
    char message[1024];
    char remedy[512];
};

struct session {
    const struct session_request *request;
    struct channel *channel;
    process_list launched;
    pid_t command;
    pid_t controller;
    bool has_hung;
    int launch_pipe;
    sigset_t original_mask;
};

struct tracing_job {
    struct error *(*run)(void *context);
    void *context;
};

static void *run_job(void *argument)
{
    const struct tracing_job *job = argument;
    return job->run(job->context);
}

/* The kernel detaches a thread's tracees when it ends, and does not stop them for that. */
static struct error *in_tracing_thread(struct tracing_job job)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    void *result = NULL;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&thread, NULL, run_job, &job);
    if (errno)
        result = fail_errno("cannot start a thread");
    else
        pthread_join(thread, &result);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

struct cleaning {
    struct process *process;
    enum leftovers *out;
};

static struct error *run_cleaning(void *context)
{
    const struct cleaning *cleaning = context;
    thread_hurry(true);
    return rescue(cleaning->process, cleaning->out);
}

struct error *session_clean(struct process *process, enum leftovers *out)
{
    return in_tracing_thread((struct tracing_job){run_cleaning, &(struct cleaning){process, out}});
}

struct tracing {
    struct recording_request request;
    const char *reason;
};

static struct error *run_tracing(void *context)
{
    struct tracing *tracing = context;
    return recording_run(&tracing->request, &tracing->reason);
}

static struct error *take_over_trace(struct session_request *request, struct settings *settings)
{
    const struct perch_trace_options *trace = toolbox_trace();
    if (!trace)
        return NULL;
    if (settings->tool != TOOL_NONE)
        return advise(fail("a tool asks for a trace, and `perch record` writes one already"),
                      "use `perch run`, or leave that tool out");
    settings->tool = TOOL_TRACE;
    settings->timestamps = trace->has_times || trace->slower_than;
    settings->trigger = trace->function;
    settings->slower_than = trace->slower_than;
    settings->are_bursts_fixed |= settings->trigger != NULL;
    request->output_path = trace->path ? trace->path : "perch.trace";
    return request->open_trace(request->output_path, &request->output);
}

static struct error *grant_needs(struct settings *settings)
{
    struct toolbox_needs needs = toolbox_needs();
    settings->sees_everything = needs.everything;
    settings->hides_calls = needs.hidden_calls;
    if (needs.everything && (settings->window || settings->burst || settings->trigger))
        return advise(
            fail("the tool %s needs to see everything, which windows and bursts do not",
                 needs.everything),
            "leave out --budget, --window, --every, --burst and --in; -d limits the time");
    settings->is_paced = needs.plans;
    if (needs.plans && (settings->tools->count > 1 || settings->tool != TOOL_NONE ||
                        settings->window || settings->burst || needs.everything))
        return advise(
            fail("the tool %s decides by itself what runs when", needs.plans),
            "use it with `perch run` and no other tool, and leave out --budget, --window, "
            "--every and --burst");
    if (needs.hidden_calls && settings->tool != TOOL_NONE)
        return advise(fail("the tool %s cannot run beside a trace", needs.everything),
                      "run it by itself, with `perch run`");
    return NULL;
}

static struct error *start_tools(struct session_request *request, struct settings *settings)
{
    static const tool_requests none;
    settings->has_tools = (settings->tools && settings->tools->count) || settings->trigger;
    if (!settings->has_tools)
        return NULL;
    if (request->tools_output >= 0)
        dup2(request->tools_output, STDOUT_FILENO);
    TRY(toolbox_open(settings->tools ? settings->tools : &none,
                     request->command ? HANG / 2 : 100 * MILLISECOND));
    TRY(take_over_trace(request, settings));
    TRY(grant_needs(settings));
    if (settings->trigger)
        toolbox_trigger_bursts(settings->trigger);
    settings->may_patch = settings->tool == TOOL_NONE && !settings->window && !settings->burst &&
                          !toolbox_needs_cache() && (!arch->can_patch || arch->can_patch());
    return NULL;
}

static struct error *end_tools(const struct settings *settings, struct recorder *recorder)
{
    if (settings->trigger && !toolbox_trigger_places() && recorder->progress->windows)
        recorder_notice(recorder, "no function is called '%s', so nothing was recorded",
                        settings->trigger);
    struct error *error = settings->has_tools ? toolbox_close() : NULL;
    recorder->progress->exit_status = toolbox_exit_status();
    return error;
}

static void write_references(void *context, pid_t tid, const struct perch_reference *references,
                             size_t count)
{
    struct recorder *recorder = context;
    uint32_t thread = (uint32_t)map_get(&recorder->thread_ids, (uint64_t)tid);
    if (thread && recorder->writer)
        trace_write_references(recorder->writer, thread, references, count);
}

static struct error *control(const struct session *session, pid_t front)
{
    struct session_request own = *session->request;
    struct settings settings = *own.settings;
    const struct session_request *request = &own;
    own.settings = &settings;
    TRY(start_tools(&own, &settings));
    struct progress *progress = &session->channel->progress;
    toolbox_begin(settings.tool != TOOL_NONE, &progress->heartbeat);
    struct recorder recorder;
    TRY(recorder_open(request->output, request->output_path, request->settings, progress,
                      &recorder));
    if (request->settings->tool == TOOL_NONE)
        namer_mute(recorder.namer);
    else
        toolbox_send_references((struct reference_sink){write_references, &recorder});

    struct tracing tracing = {
        .request =
            {
                .processes = request->command ? &session->launched : request->processes,
                .settings = request->settings,
                .recorder = &recorder,
                .roster = &session->channel->roster,
                .mailbox = &session->channel->mailbox,
                .front = front,
                .launch_pipe = session->launch_pipe,
            },
        .reason = "error",
    };
    AUTO(error_drop)
    struct error *error = in_tracing_thread((struct tracing_job){run_tracing, &tracing});
    progress->stage = STAGE_FINISHING;
    namer_finish(TAKE(recorder.namer));
    meter_report(&recorder);
    AUTO(error_drop) struct error *tools_error = end_tools(&settings, &recorder);
    TRY(recorder_close(&recorder, tracing.reason));
    return error ? TAKE(error) : TAKE(tools_error);
}

/* In a session of its own, the terminal cannot stop it while the target's threads depend on it. */
static _Noreturn void become_controller(const struct session *session, pid_t front)
{
    struct channel *channel = session->channel;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    /* Each module that waits for its symbols to be read holds descriptors. */
    process_self_raise_descriptor_limit();
    process_self_offer_as_victim();
    prctl(PR_SET_TIMERSLACK, 1L);
    prctl(PR_SET_PDEATHSIG, (long)SIGTERM);
    if (getppid() != front)
        _exit(1);

    struct error *error = control(session, front);
    if (error) {
        (void)snprintf(channel->message, sizeof channel->message, "%s", error->message);
        (void)snprintf(channel->remedy, sizeof channel->remedy, "%s",
                       error->remedy ? error->remedy : "");
    }
    channel->has_finished = true;
    _exit(0);
}

/* It runs only once the controller has seized it, so that the trace has its first instruction. */
static _Noreturn void become_command(const struct session *session, int gate, bool ignore_children)
{
    char go;
    prctl(PR_SET_PTRACER, (long)getppid());
    if (read(gate, &go, 1) != 1)
        _exit(1);
    prctl(PR_SET_PTRACER, 0L);
    if (ignore_children)
        (void)signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &session->original_mask, NULL);
    execvp(session->request->command[0], session->request->command);
    session->channel->launch_errno = errno;
    _exit(errno == ENOENT ? 127 : 126);
}

static struct error *start_command(struct session *session, bool ignore_children)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC))
        return fail_errno("cannot make a pipe");
    AUTO(fd_drop) int reading_end = gate[0];
    session->launch_pipe = gate[1];
    /* A daemon's parent ends, and it would be lost to init. */
    if (session->request->settings->children)
        prctl(PR_SET_CHILD_SUBREAPER, 1L);
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno("cannot start the command");
    if (!pid) {
        close(gate[1]);
        become_command(session, reading_end, ignore_children);
    }
    session->command = pid;
    vec_push(&session->launched, NO_PROCESS);
    return process_open(pid, vec_last(&session->launched));
}

static sigset_t signals_of_interest(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGTSTP);
    return set;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

/* Reaps whichever children have ended, orphans too. Returns whether the controller has. */
static bool reap(const struct session *session, struct session_result *result, int *status)
{
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == session->controller && !WIFSTOPPED(*status))
            return true;
        /* The target's threads would wait for it at their next miss or signal. */
        if (pid == session->controller) {
            kill(pid, SIGTERM);
            kill(pid, SIGCONT);
        } else if (pid == session->command && !WIFSTOPPED(*status)) {
            result->has_ended = true;
            result->wait_status = *status;
            session->channel->mailbox.has_command_ended = true;
            kill(session->controller, SIGCHLD);
        }
    }
    return false;
}

/* The process's clock runs on through exec. What is more than perch can have used is not its own.
 */
static uint64_t cpu_before_exec(void)
{
    uint64_t used = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    return used - MIN(used, 20 * MILLISECOND);
}

/* Returns the controller's wait status. */
static int supervise(struct session *session, struct session_result *result)
{
    struct channel *channel = session->channel;
    struct progress *progress = &channel->progress;
    AUTO(fd_drop) int socket = session->request->settings->tool == TOOL_NONE ? -1 : remote_listen();
    struct remote remote = {socket, session->controller, progress, &channel->roster,
                            &channel->mailbox};
    uint64_t inherited_cpu = cpu_before_exec();
    sigset_t signals = signals_of_interest();
    uint64_t heartbeat = 0;
    for (uint64_t silence = 0;;) {
        bool is_settled = progress->stage == STAGE_RECORDING && progress->elapsed > SETTLED_AFTER;
        uint64_t tick = is_settled ? SLOW_TICK : QUICK_TICK;
        struct timespec timeout = clock_timespec(tick);
        progress->front_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) - inherited_cpu;
        siginfo_t info;
        int status = 0;
        int number = sigtimedwait(&signals, &info, &timeout);
        if (number > 0 && number != SIGCHLD && (number == SIGINT || !is_ignored(number))) {
            result->told_to_end |= number != SIGTSTP && info.si_code != SI_KERNEL;
            kill(session->controller, SIGTERM);
        }
        /* Ctrl-Z stays pending until the recording has ended, unless SIGCONT cancels it. */
        if (number == SIGTSTP) {
            sigdelset(&signals, SIGTSTP);
            (void)raise(SIGTSTP);
        }
        if (reap(session, result, &status))
            return status;

        bool is_silent = progress->heartbeat == heartbeat && progress->stage != STAGE_FINISHING;
        heartbeat = progress->heartbeat;
        silence = is_silent ? silence + (number < 0 ? tick : 0) : 0;
        session->has_hung |= silence >= HANG;
        if (session->has_hung)
            kill(session->controller, SIGKILL);
        remote_serve(&remote);
        session->request->on_progress(session->request->context, progress);
    }
}

static bool rescue_process(pid_t pid, bool was_attached)
{
    AUTO(process_close) struct process process = NO_PROCESS;
    enum leftovers leftovers = LEFTOVERS_NONE;
    if (!succeeded(process_open(pid, &process)))
        return true;
    if (!was_attached && !succeeded(preflight(&process)))
        return true;
    return (succeeded(session_clean(&process, &leftovers)) && leftovers != LEFTOVERS_KEPT) ||
           !process_live_thread(&process);
}

/* A child that was forked before its parent's rescue may have inherited leftovers.
 * Returns a process that could not be cleaned, or 0. */
static pid_t rescue_all(const struct roster *roster)
{
    struct family family = {0};
    AUTO(tid_list_free) tid_list children = {0};
    pid_t unclean = 0;
    for (size_t i = 0; i < MAX_PROCESSES; i++) {
        pid_t pid = roster->pids[i];
        if (pid && !rescue_process(pid, true))
            unclean = pid;
        if (pid)
            family_add(&family, pid);
    }
    family_find_new(&family, &children);
    family_free(&family);
    vec_each (pid, &children)
        if (!rescue_process(*pid, false))
            unclean = *pid;
    return unclean;
}

static struct error *after_controller(const struct session *session, int status)
{
    const struct channel *channel = session->channel;
    if (channel->has_finished && !channel->message[0])
        return NULL;
    if (channel->has_finished) {
        struct error *error = fail("%s", channel->message);
        return channel->remedy[0] ? advise(error, "%s", channel->remedy) : error;
    }

    pid_t unclean = rescue_all(&channel->roster);
    const char *cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited";
    struct error *error = fail("perch's controller died (%s); the target goes on natively",
                               session->has_hung ? "it hung, and perch ended it" : cause);
    const tool_requests *tools = session->request->settings->tools;
    if (!unclean && tools && tools->count)
        return advise(error, "tools run in the controller, so look for the fault in one of them");
    if (!unclean)
        return advise(error, "the trace can be read up to that point");
    return advise(error,
                  "the trace can be read up to that point; later, `perch clean -p %d` "
                  "removes perch's mappings",
                  unclean);
}

static struct error *run_session(struct session *session, struct session_result *result)
{
    bool ignore_children = is_ignored(SIGCHLD);
    (void)signal(SIGCHLD, SIG_DFL);
    if (session->request->command)
        TRY(start_command(session, ignore_children));

    pid_t front = getpid();
    session->controller = fork();
    if (session->controller < 0)
        return fail_errno("cannot start the controller");
    if (!session->controller)
        become_controller(session, front);
    fd_drop(&session->launch_pipe);
    return after_controller(session, supervise(session, result));
}

struct error *session_record(const struct session_request *request, struct session_result *out)
{
    struct session session = {.request = request, .launch_pipe = -1};
    *out = (struct session_result){0};
    session.channel = mmap(NULL, sizeof *session.channel, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (session.channel == MAP_FAILED)
        return fail_errno("cannot map memory");

    dials_store(&session.channel->progress.dials, dials_of(request->settings));

    /* They stay blocked, so that a late one cannot cut the summary off. */
    sigset_t signals = signals_of_interest();
    sigprocmask(SIG_BLOCK, &signals, &session.original_mask);
    struct error *error = run_session(&session, out);

    prctl(PR_SET_CHILD_SUBREAPER, 0L);
    fd_drop(&session.launch_pipe);
    processes_close(&session.launched);
    out->progress = session.channel->progress;
    out->command = session.command;
    out->launch_errno = session.channel->launch_errno;
    munmap(session.channel, sizeof *session.channel);
    return error;
}
