#include "cli/findings.h"

#include <math.h>

enum {
    SHOWN_FRAMES = 6,
    SHOWN_UNSURE = 5,
    PLOT_WIDTH = 64,
};

#define remark(list, name, ...) vec_push(list, (struct remark){name, text_format(__VA_ARGS__)})

void remark_list_free(remark_list *list)
{
    vec_each (each, list)
        free(each->text);
    vec_free(list);
}

remark_list findings_overview(const struct findings *findings)
{
    const struct verdict *verdict = findings->verdict;
    const struct criteria *criteria = &findings->criteria;
    const char *rule = criteria->rule == RULE_ARIMA ? "ARIMA" : "coefficient of variation";
    remark_list list = {0};
    remark(&list, "watched", "%s, and sampled stacks for %.0f%% of that",
           cli_duration(verdict->watched).text, percent_of(verdict->sampled, verdict->watched));
    if (findings->cost.target_cpu > findings->cost.time / 100)
        remark(&list, "cost", "%.2f%% of the target's CPU time", 100 * findings_cost(findings));
    if (criteria->beta > 0)
        remark(&list, "rule", "%s, with beta %.3g", rule, criteria->beta);
    else
        remark(&list, "rule", "%s, with beta learned as %.3g for %.3g false alarms an hour", rule,
               verdict->beta, criteria->false_alarms);
    if (!verdict->judged)
        remark(&list, "note", "that was too little to learn what is usual; run for longer");
    vec_each (note, &findings->journal.notes)
        remark(&list, "note", "%s", *note);
    return list;
}

static void append(char **text, const char *separator, char *more)
{
    char *longer = text_format("%s%s%s", *text ?: "", *text ? separator : "", more);
    free(*text);
    free(more);
    *text = longer;
}

/* NULL if none has moved. */
static char *moved_gauges(const struct finding *finding)
{
    char *text = NULL;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        const struct gauge_move *move = &finding->gauges[gauge];
        int decimals = fmax(move->forecast, move->reading) < 100 ? 2 : 0;
        if (move->score >= STRESS_LIMIT)
            append(&text, "; ",
                   text_format("%s from %.*f to %.*f%s", gauge_kind(gauge)->name, decimals,
                               move->forecast, decimals, move->reading, gauge_kind(gauge)->unit));
    }
    return text;
}

/* It starts at the innermost frame, unless that would leave the culprit out. */
static char *stack_of(const struct journal *journal, const struct finding *finding)
{
    size_t height = 0;
    size_t culprit = 0;
    each_frame (frame, journal, finding->stack) {
        culprit = frame->function == finding->assessment.suspect.function ? height : culprit;
        height++;
    }
    size_t first = culprit - MIN(culprit, SHOWN_FRAMES / 2U);
    char *text = first ? text_copy("...") : NULL;
    height = 0;
    each_frame (frame, journal, finding->stack)
        if (height++ - first < SHOWN_FRAMES)
            append(&text, " < ",
                   name_shorten(journal_function(journal, frame->function)->name, 60));
    return text;
}

remark_list findings_evidence(const struct findings *findings, const struct finding *finding)
{
    const struct journal *journal = &findings->journal;
    const struct assessment *assessment = &finding->assessment;
    struct suspect suspect = assessment->suspect;
    remark_list list = {0};
    if (suspect.function)
        remark(&list, "module", "%s", journal_function(journal, suspect.function)->module);
    const struct journal_sighting *sighting = finding_sighting(journal, finding);
    if (sighting)
        remark(&list, "thread", "%u (%s), of pid %u", sighting->tid, sighting->thread_name,
               sighting->pid);
    remark(&list, "evidence", "%.2f threads %s, where %.2f were forecast; score %.3g, beta %.3g",
           assessment->load, activity_name(suspect.activity), assessment->forecast, finding->rank,
           finding->beta);
    AUTO(mem_drop) char *stack = stack_of(journal, finding);
    AUTO(mem_drop) char *gauges = moved_gauges(finding);
    if (stack)
        remark(&list, "stack", "%s", stack);
    if (gauges)
        remark(&list, "stress", "%s", gauges);
    size_t looks = 0;
    vec_each (look, &journal->looks)
        if (finding_led_to(finding, look) && looks++ < FINDING_LOOKS)
            remark(&list, look_name(look->kind), "at %.2f s: %s",
                   findings_seconds(findings, look->time.start), look->outcome);
    return list;
}

char *findings_when(const struct findings *findings, const struct finding *finding)
{
    static const char *const outcomes[] = {
        [OUTCOME_OPEN] = "and until the end",
        [OUTCOME_SETTLED] = "and then it settled",
        [OUTCOME_ADOPTED] = "and then it was taken as usual",
    };
    char date[32] = "?";
    time_t since_1970 =
        (time_t)((finding->time.start - findings->recording.time + findings->recording.wall_time) /
                 SECOND);
    struct tm local;
    if (localtime_r(&since_1970, &local))
        strftime(date, sizeof date, "%F %T", &local);
    return text_format("%.2f s in (%s), for %s, %s; confidence %.0f%%",
                       findings_seconds(findings, finding->time.start), date,
                       cli_duration(range_size(finding->time)).text, outcomes[finding->outcome],
                       fmin(floor(100 * finding->confidence), 99));
}

char *findings_doubt(const struct findings *findings, const struct finding *finding)
{
    AUTO(mem_drop) char *suspect = finding_culprit(&findings->journal, finding);
    AUTO(mem_drop) char *gauges = moved_gauges(finding);
    double when = findings_seconds(findings, finding->time.start);
    if (!suspect)
        return text_format("at %.2f s: %s, but no function stands out", when, gauges ?: "stress");
    return text_format("at %.2f s: %s scored %.3g, short of %.3g", when, suspect, finding->rank,
                       finding->beta);
}

static void print_remarks(remark_list list, const char *indent)
{
    vec_each (each, &list) {
        printf("%s%-12s ", indent, each->label);
        print_untrusted(each->text);
        putchar('\n');
    }
    remark_list_free(&list);
}

/* One character for each tick with stacks, or for the highest of a few. */
static void print_plot(const point_list *plot)
{
    static const char levels[] = "_.:-=+*#";
    size_t group = plot->count / PLOT_WIDTH + 1;
    double highest = 1e-9;
    vec_each (point, plot)
        highest = fmax(highest, point->load);
    printf("   %-12s ", "series");
    for (size_t first = 0; first < plot->count; first += group) {
        double load = 0;
        for (size_t i = first; i < MIN(first + group, plot->count); i++)
            load = fmax(load, plot->items[i].load);
        putchar(levels[lround(load / highest * (sizeof levels - 2))]);
    }
    putchar('\n');
}

static void print_line(const char *label, char *text)
{
    fputs(label, stdout);
    print_untrusted(text);
    putchar('\n');
    free(text);
}

void findings_print(const struct findings *findings, size_t top)
{
    const struct verdict *verdict = findings->verdict;
    size_t shown = findings_shown(&verdict->findings, top);
    print_remarks(findings_overview(findings), "");
    if (!shown)
        puts("\nNo findings.");
    for (size_t i = 0; i < shown; i++) {
        const struct finding *finding = &verdict->findings.items[i];
        printf("\n%zu.", i + 1);
        print_line(" ", finding_culprit(&findings->journal, finding));
        print_line("   when         ", findings_when(findings, finding));
        print_remarks(findings_evidence(findings, finding), "   ");
        print_plot(&finding->plot);
    }
    if (shown < verdict->findings.count)
        printf("\n%zu more are in --json.\n", verdict->findings.count - shown);
    if (verdict->unsure.count)
        printf("\nNot sure of %zu weak signal%s:\n", verdict->unsure.count,
               plural(verdict->unsure.count));
    for (size_t i = 0; i < findings_shown(&verdict->unsure, SHOWN_UNSURE); i++)
        print_line("   ", findings_doubt(findings, &verdict->unsure.items[i]));
}
