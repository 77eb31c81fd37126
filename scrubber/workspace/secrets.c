/* Decides which files of the workspace are hidden, and what shows in their place. */
#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/secret_shape.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/git/layout.h"
#include "scrubber/plan/plan.h"
#include "scrubber/settings/clean.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

json_t *secret_mask(const char *why, bool folder)
{
    return json_pack("{ss sb}", "why", why, "folder", folder);
}

char *checkout_holding(const struct plan *plan, const char *path)
{
    AUTO_FREE char *at = path_parent(path);
    while (path_below(at, plan->workspace.root)) {
        AUTO_FREE char *dot_git = path_join(at, ".git");
        struct stat st;
        if (stat_no_links(dot_git, &st) == 0)
            return TAKE(at);
        AUTO_FREE char *child = TAKE(at);
        at = path_parent(child);
    }
    return NULL;
}

/* An index that cannot be read tracks nothing. */
static void read_index(struct survey *survey, const char *checkout)
{
    struct error ignored;
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    struct git_index *index = &survey->index;
    struct stat st = {0};
    (void)git_locate(checkout, &git_dir, &common_dir, &ignored);
    AUTO_CLOSE int folder = git_dir ? open_no_links(AT_FDCWD, git_dir, O_PATH | O_DIRECTORY, 0) : -1;
    (void)fstatat(folder, "index", &st, AT_SYMLINK_NOFOLLOW);
    AUTO_FREE char *stamp = xasprintf("%ju %jd %jd.%ld %s", (uintmax_t)st.st_ino, (intmax_t)st.st_size,
                                      (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec, checkout);
    if (text_equal(stamp, survey->index_stamp))
        return;
    free(survey->index_stamp);
    survey->index_stamp = TAKE(stamp);
    git_index_clear(index);
    if (folder < 0 || (size_t)st.st_size > GIT_INDEX_MAX)
        return;
    AUTO_FREE char *config_file = path_join(common_dir, "config");
    json_auto_t *config = git_config_read(AT_FDCWD, config_file, &ignored);
    AUTO_BUF struct buf file = BUF(GIT_INDEX_MAX);
    index->hash_len = git_hash_len(config);
    if (read_file_no_links(folder, "index", &file) < 0 ||
        git_index_parse(index, file.data, file.len, folder) < 0)
        git_index_clear(index);
}

bool secret_is_tracked(struct plan *plan, const char *path)
{
    struct survey *survey = &plan->survey;
    AUTO_FREE char *checkout = checkout_holding(plan, path);
    /* A sandbox can add to the index whatever it likes. */
    if (!checkout || json_object_get(survey->once, path))
        return false;
    read_index(survey, checkout);
    return git_index_tracks(&survey->index, path_below(path, checkout));
}

static json_t *mask_with(const char *content)
{
    json_t *mask = secret_mask("it holds a login; the other settings show", false);
    json_object_set_new(mask, "content", json_bytes(content));
    return mask;
}

static json_t *mask_for_json(const json_t *settings)
{
    json_auto_t *cleaned = clean_json(settings);
    AUTO_FREE char *text =
        json_equal(cleaned, settings) ? NULL : json_dumps(cleaned, JSON_INDENT(2) | JSON_ENCODE_ANY);
    return text ? mask_with(text) : NULL;
}

static bool note_login(const char *name, const char *value, void *found)
{
    if (name_suggests_secret(name) && value[0] && !value_is_reference(value))
        *(bool *)found = true;
    return true;
}

static json_t *mask_for_settings(const char *name, const char *text)
{
    json_auto_t *settings = text_ends_with(name, ".json") ? settings_parse_json(text) : NULL;
    if (settings)
        return mask_for_json(settings);
    bool login = text_reveals_secret(text);
    if (text[strspn(text, " \t\r\n\xef\xbb\xbf")] == '<' || text_ends_with(name, ".json")) {
        login = login || strcasestr(text, "password") || strcasestr(text, "apikey") ||
                strstr(text, "<env ") || strstr(text, "\"env\"");
        return login ? secret_mask("it holds a login", false) : NULL;
    }
    free(clean_lines(text, note_login, &login));
    /* Bundler names each login after its host. */
    if (text_equal(name, "config") && strstr(text, "BUNDLE_") && strstr(text, "__"))
        return secret_mask("it may hold a login", false);
    AUTO_FREE char *cleaned = login ? clean_ini(text) : NULL;
    return cleaned ? mask_with(cleaned) : NULL;
}

static json_t *mask_by_content(const struct walk_entry *entry, enum name_class class)
{
    AUTO_BUF struct buf text = BUF(SETTINGS_MAX);
    if (read_file_no_links(entry->folder, entry->name, &text) < 0 && errno != EFBIG)
        return errno == ENOENT ? NULL : secret_mask("it cannot be searched for secrets", false);
    if (class == NAME_WITH_LOGINS)
        return mask_for_settings(entry->name, buf_text(&text));
    bool public = text_ends_with(entry->name, ".pem")
                      ? strstr(buf_text(&text), "-----BEGIN ") || text.len == 0
                      : !text_in(entry->name,
                                 (const char *const[]){"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", NULL});
    bool key = strstr(buf_text(&text), "PRIVATE KEY") || strstr(buf_text(&text), "\"client_secret\"");
    return key || !public ? secret_mask("it holds a private key", false) : NULL;
}

static bool policy_hides(const struct plan *plan, const char *relative)
{
    JSON_EACH (pattern, policy_get(plan->policy, "sandbox", "hide"))
        if (pattern_hides(json_string_value(pattern), relative))
            return true;
    return false;
}

static bool is_given_back(const struct plan *plan, const char *path)
{
    JSON_EACH (named, policy_get(plan->policy, "sandbox", "read")) {
        AUTO_FREE char *real = path_resolved(json_string_value(named));
        const char *relative = path_below(real, plan->workspace.root);
        /* Through a link, which a sandbox could have made, nothing is given back. */
        if (relative && relative[0] && text_ends_with(json_string_value(named), relative) &&
            path_below(path, real))
            return true;
    }
    return survey_is_opened(plan, path);
}

static json_t *mask_by_rule(struct plan *plan, const struct walk_entry *entry, const char *relative)
{
    bool folder = entry->type == DT_DIR;
    if (entry->type == DT_SOCK || entry->type == DT_FIFO)
        return entry->type == DT_SOCK ? secret_mask("it is a socket", false) : NULL;
    if (!relative || (!folder && entry->type != DT_REG))
        return NULL;
    if (policy_hides(plan, relative))
        return secret_mask("sandbox.hide names it", folder);
    enum name_class class = name_class_of(entry->path, entry->name, folder);
    if (class == NAME_SECRET)
        return secret_mask("files of this name hold secrets", folder);
    json_t *mask = class == NAME_PLAIN ? NULL : mask_by_content(entry, class);
    if (!mask && class == NAME_PLAIN && json_object_get(plan->survey.once, entry->path))
        return secret_mask("it was hidden in an earlier run", folder);
    return mask;
}

json_t *secret_mask_for(struct plan *plan, const struct walk_entry *entry, bool trust_index)
{
    json_auto_t *mask = mask_by_rule(plan, entry, path_below(entry->path, plan->workspace.root));
    if (!mask || entry->type == DT_SOCK)
        return TAKE(mask);
    if (is_given_back(plan, entry->path))
        return NULL;
    if (!trust_index || !secret_is_tracked(plan, entry->path))
        return TAKE(mask);
    /* Editors' and agents' settings are cleaned on suspicion, which is too little for a warning. */
    if (entry->type == DT_REG && !(json_object_get(mask, "content") && text_ends_with(entry->name, ".json")))
        json_array_append_new(plan->survey.tracked, json_bytes(survey_shown(plan, entry->path)));
    return NULL;
}

void secret_remember(struct plan *plan, const struct walk_entry *entry, json_t *mask)
{
    if (entry->type != DT_SOCK)
        secret_record(plan, entry, mask);
    if (is_given_back(plan, entry->path) && entry->type != DT_SOCK)
        json_decref(mask);
    else
        json_object_set_new_nocheck(plan->survey.masks, entry->path, mask);
}
