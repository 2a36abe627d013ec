#include "control/session.h"

#include "base/clock.h"
#include "control/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK (100 * MILLISECOND)
enum {
    TICKS_TO_HANG = 150
};

/* Memory that the two processes share. */
struct channel {
    struct progress progress;
    int launch_errno;
    bool has_finished;
    char message[1024];
    char remedy[512];
};

struct session {
    const struct session_request *request;
    struct channel *channel;
    struct process *process;
    pid_t command;
    pid_t controller;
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
    return rescue(cleaning->process, cleaning->out);
}

struct error *session_clean(struct process *process, enum leftovers *out)
{
    return in_tracing_thread((struct tracing_job){run_cleaning, &(struct cleaning){process, out}});
}

struct tracing {
    struct attachment_request request;
    struct attachment_result result;
};

static struct error *run_tracing(void *context)
{
    struct tracing *tracing = context;
    return attachment_run(&tracing->request, &tracing->result);
}

static struct error *control(const struct session *session)
{
    const struct session_request *request = session->request;
    struct progress *progress = &session->channel->progress;
    struct recorder recorder;
    TRY(recorder_open(request->output, request->output_path, request->settings, progress,
                      &recorder));

    struct tracing tracing = {
        .request = {session->process, request->settings, &recorder, session->launch_pipe},
        .result.reason = "error",
    };
    AUTO(error_drop)
    struct error *error = in_tracing_thread((struct tracing_job){run_tracing, &tracing});
    progress->stage = STAGE_FINISHING;
    TRY(recorder_close(&recorder, tracing.result.max_pause, tracing.result.reason));
    return TAKE(error);
}

/* Each module that waits for its symbols to be read holds descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* In a session of its own, the terminal cannot stop it while the target's threads depend on it. */
static _Noreturn void become_controller(const struct session *session, pid_t front)
{
    struct channel *channel = session->channel;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    raise_descriptor_limit();
    prctl(PR_SET_TIMERSLACK, 1L);
    prctl(PR_SET_PDEATHSIG, (long)SIGTERM);
    if (getppid() != front)
        _exit(1);

    struct error *error = control(session);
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
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno("cannot start the command");
    if (!pid) {
        close(gate[1]);
        become_command(session, reading_end, ignore_children);
    }
    session->command = pid;
    return process_open(pid, session->process);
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

/* Returns the controller's wait status. */
static int supervise(const struct session *session, struct session_result *result)
{
    const struct progress *progress = &session->channel->progress;
    sigset_t signals = signals_of_interest();
    uint64_t heartbeat = 0;
    for (unsigned silent_ticks = 0;;) {
        struct timespec tick = clock_timespec(TICK);
        siginfo_t info;
        int status = 0;
        int number = sigtimedwait(&signals, &info, &tick);
        if (number > 0 && number != SIGCHLD && (number == SIGINT || !is_ignored(number))) {
            result->told_to_end |= number != SIGTSTP && info.si_code != SI_KERNEL;
            kill(session->controller, SIGTERM);
        }
        /* Ctrl-Z stays pending until the recording has ended, unless SIGCONT cancels it. */
        if (number == SIGTSTP) {
            sigdelset(&signals, SIGTSTP);
            (void)raise(SIGTSTP);
        }
        if (waitpid(session->controller, &status, WNOHANG | WUNTRACED) > 0) {
            if (!WIFSTOPPED(status))
                return status;
            /* The target's threads would wait for it at their next miss or signal. */
            kill(session->controller, SIGTERM);
            kill(session->controller, SIGCONT);
        }

        bool is_silent = progress->heartbeat == heartbeat && progress->stage != STAGE_FINISHING;
        heartbeat = progress->heartbeat;
        silent_ticks = is_silent ? silent_ticks + (number < 0) : 0;
        if (silent_ticks == TICKS_TO_HANG)
            kill(session->controller, SIGKILL);
        session->request->on_progress(session->request->context, progress);
    }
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

    pid_t pid = session->process->pid;
    enum leftovers leftovers = LEFTOVERS_NONE;
    bool is_clean =
        (succeeded(session_clean(session->process, &leftovers)) && leftovers != LEFTOVERS_KEPT) ||
        !process_live_thread(session->process);
    struct error *error = fail("perch's controller died (%s); the target goes on natively",
                               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    if (is_clean)
        return advise(error, "the trace can be read up to that point");
    return advise(error,
                  "the trace can be read up to that point; later, `perch clean -p %d` "
                  "removes perch's mappings",
                  pid);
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
    AUTO(process_close) struct process launched = NO_PROCESS;
    struct session session = {
        .request = request,
        .process = request->command ? &launched : request->process,
        .launch_pipe = -1,
    };
    *out = (struct session_result){0};
    session.channel = mmap(NULL, sizeof *session.channel, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (session.channel == MAP_FAILED)
        return fail_errno("cannot map memory");

    /* They stay blocked, so that a late one cannot cut the summary off. */
    sigset_t signals = signals_of_interest();
    sigprocmask(SIG_BLOCK, &signals, &session.original_mask);
    struct error *error = run_session(&session, out);

    fd_drop(&session.launch_pipe);
    out->progress = session.channel->progress;
    out->command = session.command;
    out->launch_errno = session.channel->launch_errno;
    munmap(session.channel, sizeof *session.channel);
    return error;
}
