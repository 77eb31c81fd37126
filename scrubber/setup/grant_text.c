#include "scrubber/setup/grant_text.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/policy/sections.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define INDENT_USUAL 2

typedef void entry_writer(struct buf *text, int indent, const struct lending_text *lending);

json_t *usual_permissions(bool write)
{
    const char *level = write ? "write" : "read";
    return json_pack("{ss ss ss ss ss}", "contents", level, "pull_requests", level, "actions", "read",
                     "checks", "read", "statuses", "read");
}

static void add_scalar(struct buf *text, const json_t *value)
{
    const char *word = json_string_value(value);
    bool plain = word && text_made_of(word, TEXT_ALNUM "._-") && word[0] != '-' && !text_equal(word, "null");
    AUTO_FREE char *quoted = plain ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    buf_add_text(text, plain ? word : quoted ? quoted : "");
}

void yaml_add(struct buf *text, const json_t *value)
{
    const char *key = NULL;
    json_t *item = NULL;
    size_t count = 0;
    if (json_is_object(value)) {
        buf_add_char(text, '{');
        json_object_foreach ((json_t *)value, key, item) {
            buf_printf(text, "%s%s: ", count++ ? ", " : "", key);
            add_scalar(text, item);
        }
        buf_add_char(text, '}');
    } else if (json_is_array(value)) {
        buf_add_char(text, '[');
        json_array_foreach (value, count, item) {
            buf_add_text(text, count ? ", " : "");
            add_scalar(text, item);
        }
        buf_add_char(text, ']');
    } else {
        add_scalar(text, value);
    }
}

static void add_provider(struct buf *text, int indent, const struct lending_text *lending)
{
    buf_printf(text, "%*s# %s\n%*s%s: ", indent, "", lending->remark, indent, "", lending->name);
    yaml_add(text, lending->settings);
    buf_add_char(text, '\n');
}

static void add_grant(struct buf *text, int indent, const struct lending_text *lending)
{
    json_auto_t *repos = json_pack("[s]", lending->repos);
    buf_printf(text, "%*s- provider: %s\n%*s  repos: ", indent, "", lending->name, indent, "");
    yaml_add(text, repos);
    buf_printf(text, "   # a run borrows for its own repository alone\n%*s  permissions: ", indent, "");
    yaml_add(text, lending->permissions);
    buf_add_char(text, '\n');
}

static void add_section(struct buf *text, const char *name, entry_writer *add,
                        const struct lending_text *lending)
{
    bool unfinished = text->len > 0 && text->data[text->len - 1] != '\n';
    buf_printf(text, "%s\n%s:\n", unfinished ? "\n" : "", name);
    add(text, INDENT_USUAL, lending);
}

void lending_add(struct buf *text, const struct lending_text *lending)
{
    add_section(text, "providers", add_provider, lending);
    add_section(text, "grants", add_grant, lending);
}

static const char *line_start(const struct buf *text, size_t number)
{
    const char *at = buf_text(text);
    while (--number > 0 && strchr(at, '\n'))
        at = strchr(at, '\n') + 1;
    return at;
}

/* On the line after the section's key, as deep as what follows. Where that makes no sense, it will not load.
 */
static int insert(struct buf *text, const char *file, const char *section, entry_writer *add,
                  const struct lending_text *lending, struct error *error)
{
    CLEANUP(document_free) struct node *root = document_parse(file, text, error);
    if (!root)
        return -1;
    const struct node *key = root->kind == NODE_MAP ? root->first : NULL;
    while (key && !text_equal(key->text, section))
        key = key->next->next;
    if (!key) {
        add_section(text, section, add, lending);
        return 0;
    }
    const struct node *value = key->next;
    size_t indent = value->first ? strspn(line_start(text, value->line), " ") : INDENT_USUAL;
    size_t at = (size_t)(line_start(text, key->line + 1) - text->data);
    AUTO_FREE char *rest = xstrdup(text->data + at);
    buf_truncate(text, at);
    add(text, (int)indent, lending);
    buf_add_text(text, rest);
    return 0;
}

int lending_insert(struct buf *policy, const char *file, const struct lending_text *lending,
                   const json_t *outer, struct error *error)
{
    if (strlen(buf_text(policy)) != policy->len)
        return fail(error, "it is not in UTF-8");
    if (insert(policy, file, "providers", add_provider, lending, error) < 0 ||
        insert(policy, file, "grants", add_grant, lending, error) < 0)
        return -1;
    json_auto_t *result = policy->full ? NULL : policy_parse(file, policy, &type_user_policy, outer, error);
    const json_t *first = json_array_get(json_object_get(result, "grants"), 0);
    if (policy->full || (result && !text_equal(json_text_at(first, "provider"), lending->name)))
        return fail(error, "the new lines do not fit in");
    return result ? 0 : -1;
}

int policy_create(const char *path, const struct buf *text, struct error *error)
{
    AUTO_FREE char *named = path_parent(path);
    AUTO_FREE char *parent = path_resolved(named);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, parent, 0700);
    if (folder < 0 || create_file(folder, path_name(path), 0600, buf_text(text), text->len) < 0)
        return fail_errno(error, "cannot create %s", path);
    return 0;
}
