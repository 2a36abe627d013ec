/* Records a process at a cost of 1%. Each line of input is a new budget in percent, as an alarm
 * might ask for, and the end of the input ends the recording: record_on_cue 1234 db.trace */
#include <perch/perch.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct perch_error *follow_cues(struct perch_attachment *attachment)
{
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        struct perch_dials dials = {
            .size = sizeof dials,
            .budget = (uint64_t)(strtod(line, NULL) * PERCH_PERCENT),
        };
        struct perch_error *error = perch_attachment_adjust(attachment, &dials);
        if (error)
            return error;
    }
    perch_attachment_stop(attachment);
    return perch_attachment_wait(attachment, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: record_on_cue PID TRACE\n", stderr);
        return 2;
    }
    int32_t pid = (int32_t)strtol(argv[1], NULL, 10);
    struct perch_attach_options options = {
        .size = sizeof options,
        .pids = &pid,
        .pid_count = 1,
        .output = argv[2],
        .budget = 1 * PERCH_PERCENT,
    };
    struct perch_attachment *attachment = NULL;
    struct perch_error *error = perch_attach(&options, &attachment);
    if (!error)
        error = follow_cues(attachment);
    if (error)
        fprintf(stderr, "%s\n%s\n", perch_error_cause(error), perch_error_remedy(error));
    else
        printf("windows: %" PRIu64 "\n", perch_attachment_poll(attachment)->windows);
    int status = error != NULL;
    perch_attachment_close(attachment);
    perch_error_free(error);
    return status;
}
