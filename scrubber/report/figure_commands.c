/* The programs that a run started, each below the one that started it. */
#include "scrubber/report/figures.h"
#include "scrubber/report/markup.h"

#include <inttypes.h>

#define DEPTH_MAX 12 /* Deeper ones are shown beside their parent. */
#define DEPTH_OPEN 2

/* Links are indexes. Node 0 is the root, which stands for no command, so 0 also means none. */
struct node {
    const json_t *item;
    size_t parent, first_child, last_child, next;
    size_t depth, descendants;
    bool leads_to_hint;
};

static char *pid_at(const json_t *item, const char *key)
{
    return xasprintf("%" PRId64, json_number_at(item, key));
}

/* A process that runs a second program shows it below its first. A pid with another parent was reused. */
static size_t parent_of(const struct node *nodes, const json_t *by_pid, const json_t *item)
{
    AUTO_FREE char *pid = pid_at(item, "pid");
    AUTO_FREE char *ppid = pid_at(item, "ppid");
    size_t earlier = (size_t)json_number_at(by_pid, pid);
    if (earlier && json_number_at(nodes[earlier].item, "ppid") == json_number_at(item, "ppid"))
        return earlier;
    return (size_t)json_number_at(by_pid, ppid);
}

static void attach(struct node *nodes, size_t index, size_t parent)
{
    parent = nodes[parent].depth < DEPTH_MAX ? parent : nodes[parent].parent;
    nodes[index].parent = parent;
    nodes[index].depth = nodes[parent].depth + 1;
    *(nodes[parent].last_child ? &nodes[nodes[parent].last_child].next : &nodes[parent].first_child) = index;
    nodes[parent].last_child = index;
    for (size_t above = parent; above; above = nodes[above].parent) {
        nodes[above].descendants++;
        nodes[above].leads_to_hint |= json_text_at(nodes[index].item, "hint") != NULL;
    }
}

static void write_children(struct buf *page, const struct node *nodes, size_t parent)
{
    markup(page, "<ul class=\"tree\">\n");
    for (size_t i = nodes[parent].first_child; i; i = nodes[i].next) {
        const struct node *node = &nodes[i];
        const char *class = json_text_at(node->item, "hint") ? "row hinted" : "row";
        const char *detail = json_text_or(node->item, "detail", "");
        if (node->first_child)
            markup(page, "<li><details%s><summary class=\"%s\" title=\"%s\">",
                   node->depth < DEPTH_OPEN || node->leads_to_hint ? " open" : "", class, detail);
        else
            markup(page, "<li><div class=\"%s\" title=\"%s\">", class, detail);
        figure_row(
            page, node->item,
            !json_equal(json_object_get(node->item, "cwd"), json_object_get(nodes[parent].item, "cwd")));
        if (node->first_child) {
            markup(page, "<span class=\"below\">%jd below</span></summary>", (intmax_t)node->descendants);
            write_children(page, nodes, i);
            markup(page, "</details></li>\n");
        } else {
            markup(page, "</div></li>\n");
        }
    }
    markup(page, "</ul>");
}

void figure_commands(struct buf *page, const struct story *story)
{
    const json_t *items = story->parts[PART_COMMANDS].items;
    AUTO_FREE struct node *nodes = xcalloc(json_array_size(items) + 1, sizeof(*nodes));
    json_auto_t *by_pid = json_object();
    for (size_t i = 1; i <= json_array_size(items); i++) {
        nodes[i].item = json_array_get(items, i - 1);
        attach(nodes, i, parent_of(nodes, by_pid, nodes[i].item));
        AUTO_FREE char *pid = pid_at(nodes[i].item, "pid");
        json_object_set_new(by_pid, pid, json_integer((json_int_t)i));
    }
    write_children(page, nodes, 0);
}
