/* A page with no script. All text from the trace goes through put_text. */
#include "cli/findings.h"
#include "cli/report.h"

#include <math.h>

/* A plot's geometry, in pixels. What was traced is shown in rows below the series. */
enum {
    WIDTH = 1000,
    LEFT = 80,
    TOP = 10,
    BOTTOM = 130,
    ROW = 14,
    HEIGHT = BOTTOM + (LOOK_KERNEL + 4) * ROW,
};

static void put_text(FILE *out, const char *untrusted)
{
    AUTO(mem_drop) char *text = text_printable(untrusted);
    for (const char *c = text; *c; c++) {
        if (strchr("<>&\"'", *c))
            fprintf(out, "&#%d;", *c);
        else
            putc(*c, out);
    }
}

/* It takes over the text. */
static void put_element(FILE *out, const char *tag, char *text)
{
    fprintf(out, "<%s>", tag);
    put_text(out, text);
    fprintf(out, "</%s>\n", tag);
    free(text);
}

static void put_remarks(FILE *out, remark_list list)
{
    fputs("<dl>\n", out);
    vec_each (remark, &list) {
        put_element(out, "dt", text_copy(remark->label));
        put_element(out, "dd", TAKE(remark->text));
    }
    fputs("</dl>\n", out);
    remark_list_free(&list);
}

struct axes {
    struct range time;
    double highest;
};

static double x_of(const struct axes *axes, uint64_t time)
{
    time = MIN(MAX(time, axes->time.start), axes->time.end);
    return LEFT + (WIDTH - LEFT) * (double)(time - axes->time.start) /
                      (double)MAX(range_size(axes->time), 1U);
}

static void put_line(FILE *out, const struct axes *axes, const point_list *plot, const char *class,
                     size_t member)
{
    fprintf(out, "<polyline class=\"%s\" points=\"", class);
    vec_each (point, plot) {
        double load = *(const double *)((const char *)point + member);
        fprintf(out, "%.1f,%.1f ", x_of(axes, point->time + TICK_LENGTH / 2),
                BOTTOM - (BOTTOM - TOP) * fmin(load / axes->highest, 1));
    }
    fputs("\"/>\n", out);
}

static void put_bar(FILE *out, const struct axes *axes, const char *class, struct range time,
                    int top, int height)
{
    if (range_overlaps(time, axes->time))
        fprintf(out, "<rect class=\"%s\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"/>\n",
                class, x_of(axes, time.start), top, x_of(axes, time.end) - x_of(axes, time.start),
                height);
}

static int top_of_row(int row)
{
    return BOTTOM + ROW + row * ROW + 2;
}

static void put_traced(FILE *out, const struct axes *axes, const struct journal *journal,
                       const point_list *plot)
{
    for (int row = 0; row <= LOOK_KERNEL + 1; row++)
        fprintf(out, "<text x=\"0\" y=\"%d\">%s</text>\n", top_of_row(row) + 8,
                row ? look_name((enum look_kind)(row - 1)) : "stacks");
    vec_each (point, plot)
        put_bar(out, axes, "traced", (struct range){point->time, point->time + TICK_LENGTH},
                top_of_row(0), ROW - 5);
    vec_each (look, &journal->looks)
        put_bar(out, axes, "traced", look->time, top_of_row((int)look->kind + 1), ROW - 5);
}

static void put_plot(FILE *out, const struct findings *findings, const struct finding *finding)
{
    const point_list *plot = &finding->plot;
    struct axes axes = {{plot->items->time, vec_last(plot)->time + TICK_LENGTH}, 0.1};
    vec_each (point, plot)
        axes.highest = fmax(axes.highest, 1.05 * fmax(point->load, point->limit));
    fprintf(out,
            "<svg class=\"plot\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"The series\">\n"
            "<text x=\"0\" y=\"%d\">%.2f threads</text><text x=\"0\" y=\"%d\">0</text>\n",
            WIDTH, HEIGHT, TOP + 4, axes.highest, BOTTOM);
    fprintf(out,
            "<text x=\"%d\" y=\"%d\">%.1f s</text>"
            "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%.1f s</text>\n",
            LEFT, BOTTOM + 12, findings_seconds(findings, axes.time.start), WIDTH, BOTTOM + 12,
            findings_seconds(findings, axes.time.end));
    put_bar(out, &axes, "episode", finding->time, TOP, BOTTOM - TOP);
    put_line(out, &axes, plot, "limit", offsetof(struct plot_point, limit));
    put_line(out, &axes, plot, "forecast", offsetof(struct plot_point, forecast));
    put_line(out, &axes, plot, "load", offsetof(struct plot_point, load));
    put_traced(out, &axes, &findings->journal, plot);
    fputs("</svg>\n", out);
}

void findings_write_html(const struct findings *findings, size_t top, const char *title, FILE *out)
{
    const struct verdict *verdict = findings->verdict;
    report_begin_page(out);
    put_element(out, "h1", text_copy(title));
    put_remarks(out, findings_overview(findings));
    fputs(verdict->findings.count
              ? "<p class=\"hint\">Each plot has the series in orange, its forecast in blue, and "
                "dashed the height that raises an alarm if it lasts for two seconds.</p>\n"
              : "<h2>No findings</h2>\n",
          out);
    for (size_t i = 0; i < findings_shown(&verdict->findings, top); i++) {
        const struct finding *finding = &verdict->findings.items[i];
        AUTO(mem_drop) char *culprit = finding_culprit(&findings->journal, finding);
        fputs("<section class=\"finding\">\n", out);
        put_element(out, "h2", text_format("%zu. %s", i + 1, culprit));
        put_element(out, "p", findings_when(findings, finding));
        put_remarks(out, findings_evidence(findings, finding));
        put_plot(out, findings, finding);
        fputs("</section>\n", out);
    }
    if (verdict->unsure.count)
        fputs("<h2>Not sure</h2>\n", out);
    for (size_t i = 0; i < findings_shown(&verdict->unsure, top); i++)
        put_element(out, "p", findings_doubt(findings, &verdict->unsure.items[i]));
    fputs("</body>\n</html>\n", out);
}
