/* The judge, on a made-up service whose samples have the noise of real ones; and the journal. */
#include "../fuzzing.h"
#include "cli/findings.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ROUNDS 300
#define INTERVAL (10 * MILLISECOND)

/* Each function has one frame, with the same number. */
enum {
    MAIN = 1,
    SERVE,
    SEARCH,
    COPY, /* in libc, beneath SEARCH */
    FLUSH,
    SYNC, /* likewise beneath FLUSH */
    FIRST_HANDLER,
    HANDLERS = 40,
    NAMELESS = FIRST_HANDLER + HANDLERS,
    DIGEST, /* beneath that */
};

struct service {
    struct findings findings;
    unsigned short seed[3];
    uint64_t now;
    double cpu; /* that no sample shows */
    double nameless_load;
};

static void add_function(struct journal *journal, const char *name, uint32_t caller, bool is_system)
{
    uint32_t function = journal_add_function(
        journal, (struct journal_function){name, "/bin/service", 0, *name != '0', is_system});
    journal_add_frame(journal, (struct journal_frame){caller, function});
}

static int set_up(void **state)
{
    struct service *service = *state = NEW(struct service);
    struct findings *findings = &service->findings;
    struct journal *journal = &findings->journal;
    findings->criteria = (struct criteria){RULE_ARIMA, .false_alarms = 0.25, .top = 0.05};
    findings->judge = judge_new(journal, &findings->criteria);
    journal_begin(journal, &(struct journal_settings){findings->criteria, INTERVAL, 20});
    add_function(journal, "main", 0, false);
    add_function(journal, "serve", MAIN, false);
    add_function(journal, "search", SERVE, false);
    add_function(journal, "memcpy", SEARCH, true);
    add_function(journal, "flush", SERVE, false);
    add_function(journal, "fsync", FLUSH, true);
    for (size_t i = 0; i < HANDLERS; i++)
        add_function(journal, "handler", SERVE, false);
    add_function(journal, "0x1234", SERVE, false);
    add_function(journal, "digest", NAMELESS, false);
    return 0;
}

static int tear_down(void **state)
{
    struct service *service = *state;
    findings_drop(&service->findings);
    free(service);
    return 0;
}

/* Of a Poisson number of samples. */
static uint64_t sampled_time(struct service *service, double load)
{
    uint64_t time = 0;
    double left = load * (double)TICK_LENGTH / (double)INTERVAL;
    while ((left += log(1 - erand48(service->seed))) > 0)
        time += INTERVAL;
    return time;
}

/* The fault's time is not used. */
static void live(struct service *service, double seconds, struct journal_sample fault, double load)
{
    for (uint64_t end = service->now + (uint64_t)(seconds * 1e9); service->now < end;) {
        struct journal_tick tick = {service->now, TICK_LENGTH, .attention = ATTENTION_STACKS};
        tick.gauges[GAUGE_CPU] = (uint64_t)((1 + service->cpu) * (double)TICK_LENGTH);
        fault.time = sampled_time(service, load);
        vec_push(&tick.samples, fault);
        if (service->nameless_load > 0)
            vec_push(&tick.samples, (struct journal_sample){
                                        NAMELESS, ACTIVITY_RUNNING,
                                        .time = sampled_time(service, service->nameless_load)});
        for (uint32_t i = 0; i < HANDLERS; i++)
            vec_push(&tick.samples,
                     (struct journal_sample){FIRST_HANDLER + i, ACTIVITY_RUNNING,
                                             .time = sampled_time(service, 0.25 / (i + 1))});
        judge_tick(service->findings.judge, &tick);
        vec_free(&tick.samples);
        service->now += TICK_LENGTH;
    }
}

static const struct journal_sample copying = {COPY, .activity = ACTIVITY_RUNNING};

static void rest(struct service *service, double seconds)
{
    live(service, seconds, copying, 0);
}

static const struct verdict *verdict_on(struct service *service)
{
    return judge_conclude(service->findings.judge);
}

static void calm_gives_the_stated_rate_of_alarms(void **state)
{
    struct service *service = *state;
    rest(service, 3600);
    const struct verdict *verdict = verdict_on(service);
    assert_in_range(verdict->findings.count, 0, 1);
    assert_true(verdict->beta > 3.5 && verdict->beta < 6.5); /* it starts above 7 */
}

static void find_brief_fault(struct service *service)
{
    rest(service, 10);
    live(service, 1, copying, 1);
    assert_true(judge_is_curious(service->findings.judge));
    rest(service, 5);
    assert_int_equal(judge_episode(service->findings.judge)->count, 0);

    const struct verdict *verdict = verdict_on(service);
    assert_int_equal(verdict->findings.count, 1);
    assert_int_equal(verdict->unsure.count, 0);
    const struct finding *finding = verdict->findings.items;
    assert_int_equal(finding->assessment.suspect.function, SEARCH);
    assert_int_equal(finding->outcome, OUTCOME_SETTLED);
    assert_int_equal(finding->time.start, 10 * SECOND);
    assert_int_equal(finding->time.end, 11 * SECOND);
    assert_true(fabs(finding->assessment.load - 1) < 0.3 && finding->confidence > 0.99);
}

static void the_culprit_is_neither_a_caller_nor_libc(void **state)
{
    find_brief_fault(*state);
}

static void the_simpler_rule_finds_it_too(void **state)
{
    struct service *service = *state;
    service->findings.criteria.rule = RULE_VARIATION;
    find_brief_fault(service);
}

static void a_wait_names_its_function_and_its_component(void **state)
{
    struct service *service = *state;
    rest(service, 5);
    live(service, 3, (struct journal_sample){SYNC, ACTIVITY_BLOCKED, .component = COMPONENT_DISK},
         2);
    const finding_list *findings = &verdict_on(service)->findings;
    assert_int_equal(findings->count, 2);
    assert_int_equal(findings->items[0].assessment.suspect.function, FLUSH);
    assert_int_equal(findings->items[1].assessment.suspect.component, COMPONENT_DISK);
    assert_int_equal(findings->items[1].outcome, OUTCOME_OPEN);
}

static void a_new_name_beats_a_busy_dispatcher(void **state)
{
    struct service *service = *state;
    rest(service, 10);
    service->nameless_load = 1.2;
    live(service, 2, (struct journal_sample){DIGEST, .activity = ACTIVITY_RUNNING}, 0.8);
    assert_int_equal(verdict_on(service)->findings.items->assessment.suspect.function, DIGEST);
}

static void a_lasting_change_becomes_usual(void **state)
{
    struct service *service = *state;
    rest(service, 10);
    live(service, 120, copying, 1);
    assert_false(judge_is_curious(service->findings.judge));
    const finding_list *findings = &verdict_on(service)->findings;
    assert_int_equal(findings->count, 1);
    assert_int_equal(findings->items->outcome, OUTCOME_ADOPTED);
}

static void weak_signals_are_not_findings(void **state)
{
    struct service *service = *state;
    service->findings.criteria.beta = 20;
    rest(service, 40);
    live(service, 1, copying, 1);
    rest(service, 40);
    service->cpu = 2;
    rest(service, 2);
    const struct verdict *verdict = verdict_on(service);
    assert_int_equal(verdict->findings.count, 0);
    assert_int_equal(verdict->unsure.count, 2);
    assert_int_equal(verdict->unsure.items[0].assessment.suspect.function, SEARCH);
    assert_false(finding_has_suspect(&verdict->unsure.items[1]));
    assert_int_equal(verdict->unsure.items[1].time.start, 81 * SECOND);
}

static void the_stored_sample_reads(void **state)
{
    (void)state;
    AUTO(trace_drop) struct trace *trace = NULL;
    AUTO(findings_drop) struct findings findings = {0};
    assert_null(trace_open(TEST_SOURCES "/version-3-adapt.perch", DETAIL_COUNTS, &trace));
    assert_null(findings_replay(trace, NO_SECOND_THOUGHTS, &findings));
    AUTO(mem_drop)
    char *culprit = finding_culprit(&findings.journal, findings.verdict->findings.items);
    assert_true(findings.is_complete);
    assert_string_equal(culprit, "wait_for_lock");
    assert_int_equal(findings.journal.looks.count, 3);
}

static struct wire_out stored_entries(void)
{
    AUTO(trace_drop) struct trace *trace = NULL;
    AUTO(chunk_loader_drop) struct chunk_loader loader = {0};
    struct wire_out entries = {0};
    struct chunk chunk;
    struct bytes body;
    assert_null(trace_open(TEST_SOURCES "/version-3-adapt.perch", DETAIL_COUNTS, &trace));
    for (uint64_t at = FORMAT_HEADER_SIZE; at < trace->end; at = chunk.end)
        if (!trace_file_find_chunk(&trace->file, at, &chunk) &&
            chunk.header.type == CHUNK_JOURNAL && chunk_load(&loader, &trace->file, &chunk, &body))
            wire_put_raw(&entries, body);
    return entries;
}

static void judge_fuzzed_tick(void *judge, const struct journal_tick *tick)
{
    judge_tick(judge, tick);
}

/* Damage that a checksum does not catch, as in a file that was made to hurt. */
static void fuzzed_journals_do_no_harm(void **state)
{
    (void)state;
    struct wire_out sound = stored_entries();
    unsigned short seed[3] = {(unsigned short)fuzz_seed()};
    size_t refused = 0;
    FILE *nowhere = fopen("/dev/null", "we");
    for (uint64_t round = 0; round < fuzz_rounds(ROUNDS); round++) {
        struct wire_out entries = {0};
        wire_put_raw(&entries, wire_written(&sound));
        for (long changes = 1 + nrand48(seed) % 8; changes--;) {
            size_t place = (size_t)(pow(erand48(seed), 3) * (double)entries.count);
            entries.items[place] = (uint8_t)nrand48(seed);
        }
        AUTO(findings_drop)
        struct findings findings = {.criteria = {round % 2, (double)(round % 8), 1, 0.05}};
        findings.judge = judge_new(&findings.journal, &findings.criteria);
        refused += !journal_read_records(
            &findings.journal, wire_written(&entries),
            &(struct journal_visitor){judge_fuzzed_tick, NULL, findings.judge});
        findings.verdict = judge_conclude(findings.judge);
        findings_write_html(&findings, 0, "fuzzed", nowhere);
        vec_free(&entries);
    }
    assert_in_range(refused, 1, fuzz_rounds(ROUNDS) - 1);
    fclose(nowhere);
    vec_free(&sound);
}

#define WITH_SERVICE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVICE(calm_gives_the_stated_rate_of_alarms),
        WITH_SERVICE(the_culprit_is_neither_a_caller_nor_libc),
        WITH_SERVICE(the_simpler_rule_finds_it_too),
        WITH_SERVICE(a_wait_names_its_function_and_its_component),
        WITH_SERVICE(a_new_name_beats_a_busy_dispatcher),
        WITH_SERVICE(a_lasting_change_becomes_usual),
        WITH_SERVICE(weak_signals_are_not_findings),
        cmocka_unit_test(the_stored_sample_reads),
        cmocka_unit_test(fuzzed_journals_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
