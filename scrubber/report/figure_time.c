/* The figures that share the run's time as their axis. A CSP forbids style attributes, so they are SVG. */
#include "common/text.h"
#include "scrubber/report/figures.h"
#include "scrubber/report/markup.h"
#include "scrubber/report/phrase.h"

#include <stdlib.h>

#define SLOTS_LEAST 10
#define TICKS_MAX 6
#define MOMENTS_OPEN_MAX 30
#define LANE_HEIGHT 20
#define MARK_LEAST 6

static const struct {
    const char *class, *title;
} lanes[LANE_COUNT] = {
    [LANE_REFUSALS] = {"alarm", "Refusals"},   [LANE_HINTS] = {"warning", "Suspect commands"},
    [LANE_APPROVALS] = {"asked", "Approvals"}, [LANE_CREDENTIALS] = {"lent", "Credentials"},
    [LANE_WRITES] = {"written", "Writes"},     [LANE_CONNECTIONS] = {"plain", "Connections"},
    [LANE_COMMANDS] = {"plain", "Commands"},
};

/* The axis ends with the slot of the last record, unless the run was very short. */
static int64_t slots_of(const struct story *story)
{
    int64_t slots = (story->last - story->first) / story->slot_seconds + 1;
    return slots < SLOTS_LEAST ? SLOTS_LEAST : slots;
}

static double percent_at(const struct story *story, time_t when)
{
    double percent = 100.0 * (double)(when - story->first) / (double)(slots_of(story) * story->slot_seconds);
    return percent < 0 ? 0 : percent > 100 ? 100 : percent;
}

static void write_axis(struct buf *page, const struct story *story)
{
    static const int64_t steps[] = {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600};
    int64_t span = slots_of(story) * story->slot_seconds;
    int64_t step = 1;
    for (size_t i = 0; span / step >= TICKS_MAX; i++)
        step = i < ARRAY_SIZE(steps) ? steps[i] : 2 * step;
    markup(page, "<div class=\"lane axis\"><span>from %s</span><svg aria-hidden=\"true\">",
           phrase_time_of_day(story->first).text);
    /* A label at the very end would have no room. */
    for (int64_t at = 0; at * 10 < span * 9; at += step) {
        double x = percent_at(story, story->first + at);
        markup(page, "<line x1=\"%f%%\" x2=\"%f%%\" y2=\"16\"/><text x=\"%f%%\" dx=\"4\" y=\"14\">%s</text>",
               x, x, x, duration_format(at).text);
    }
    markup(page, "</svg></div>\n");
}

static void write_lane(struct buf *page, const struct story *story, enum lane lane)
{
    const int64_t *counts = story->activity[lane];
    int64_t most = 0;
    for (size_t i = 0; i < STORY_SLOTS; i++)
        most = counts[i] > most ? counts[i] : most;
    if (most == 0)
        return;
    markup(page, "<div class=\"lane %s\"><span>%s</span><svg role=\"img\" aria-label=\"%s over time\">",
           lanes[lane].class, lanes[lane].title, lanes[lane].title);
    double width = 100.0 / (double)slots_of(story);
    for (int64_t i = 0; i < slots_of(story); i++) {
        double height = MARK_LEAST + (LANE_HEIGHT - MARK_LEAST - 2) * (double)counts[i] / (double)most;
        if (counts[i] > 0)
            markup(page,
                   "<rect x=\"%f%%\" y=\"%f\" width=\"%f%%\" height=\"%f\" rx=\"2\"><title>%jd at "
                   "%s</title></rect>",
                   (double)i * width, LANE_HEIGHT - height, width, height, (intmax_t)counts[i],
                   phrase_time_of_day(story->first + i * story->slot_seconds).text);
    }
    markup(page, "</svg></div>\n");
}

struct moment {
    const json_t *item;
    enum lane lane;
};

static int by_seq(const void *a, const void *b)
{
    int64_t first = json_number_at(((const struct moment *)a)->item, "seq");
    int64_t second = json_number_at(((const struct moment *)b)->item, "seq");
    return (first > second) - (first < second);
}

/* Everything on the lanes, in the log's order, but for ordinary commands and reads. */
static void write_moments(struct buf *page, const struct story *story)
{
    size_t room = 0;
    size_t count = 0;
    for (size_t part = 0; part < PART_COUNT; part++)
        room += json_array_size(story->parts[part].items);
    AUTO_FREE struct moment *moments = xcalloc(room + 1, sizeof(*moments));
    for (size_t part = 0; part < PART_COUNT; part++)
        if (part_kinds[part].lane != LANE_NONE && part != PART_COMMANDS && part != PART_REQUESTS)
            JSON_EACH (item, story->parts[part].items)
                moments[count++] = (struct moment){item, part_kinds[part].lane};
    if (count == 0)
        return;
    qsort(moments, count, sizeof(*moments), by_seq);

    markup(page, "<details%s><summary>%jd event%s, in order</summary><ol class=\"rows\">\n",
           count <= MOMENTS_OPEN_MAX ? " open" : "", (intmax_t)count, text_plural(count));
    for (size_t i = 0; i < count; i++) {
        markup(page, "<li><span class=\"kind %s\">%s</span>", lanes[moments[i].lane].class,
               lanes[moments[i].lane].title);
        figure_row(page, moments[i].item, false);
        markup(page, "</li>\n");
    }
    markup(page, "</ol></details>\n");
}

void figure_timeline(struct buf *page, const struct story *story)
{
    for (enum lane lane = LANE_NONE + 1; lane < LANE_COUNT; lane++)
        write_lane(page, story, lane);
    write_axis(page, story);
    write_moments(page, story);
}

static void write_lifetime(struct buf *page, const struct story *story, const json_t *item)
{
    time_t revoked = phrase_time(item, "revoked_at");
    time_t expires = phrase_time(item, "expires_at");
    bool revocable = !json_is_false(json_object_get(item, "revocable"));
    bool lasting = json_flag_at(item, "static");
    double from = percent_at(story, phrase_time(item, "time"));
    double to = revoked ? percent_at(story, revoked + 1) : revocable ? 100 : percent_at(story, expires);
    const char *class = revoked || (!revocable && expires <= story->last) ? "lent"
                        : lasting                                         ? "plain"
                        : revocable                                       ? "alarm"
                                                                          : "warning";
    markup(page, "<li>");
    figure_row(page, item, true);
    markup(page,
           "</li><li class=\"lane life %s\"><span></span><svg aria-hidden=\"true\">"
           "<rect x=\"%f%%\" y=\"1\" width=\"%f%%\" height=\"10\" rx=\"5\"/></svg></li>\n",
           class, from, to - from < 0.5 ? 0.5 : to - from);
}

void figure_lifetimes(struct buf *page, const struct story *story)
{
    markup(page, "<ul class=\"rows\">\n");
    JSON_EACH (item, story->parts[PART_CREDENTIALS].items)
        write_lifetime(page, story, item);
    markup(page, "</ul>\n");
    write_axis(page, story);
}
