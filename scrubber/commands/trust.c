/* `stint trust`: a person accepts the workspace's own policy file, as it is now. */
#include "common/options.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "scrubber/commands/commands.h"
#include "scrubber/plan/local_policy.h"

static const struct command_help help = {
    .usage = "trust [--remove]",
    .about = "Accepts this workspace's " LOCAL_POLICY_FILE
             ", so that it can widen runs until its content changes.\n"
             "A sandbox may have written the file, so read it first.\n\n"
             "Example: less " LOCAL_POLICY_FILE " && stint trust",
    .options = (const struct option_spec[]){{"remove", NULL, "withdraw the trust"}, OPTION_CONFIG, {0}},
};

static void print_content(json_t *layer)
{
    const char *name = NULL;
    json_t *section = NULL;
    json_object_foreach (layer, name, section) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (section, key, value) {
            AUTO_BUF struct buf text = BUF(MIB);
            (void)json_add_line(&text, value);
            command_print("  %s.%s: %.*s", name, key, (int)text.len - 1, buf_text(&text));
        }
    }
}

static int trust(const json_t *options, struct error *error)
{
    CLEANUP(workspace_clear) struct workspace workspace = {0};
    CLEANUP(local_policy_clear) struct local_policy local = {0};
    AUTO_FREE char *home = path_resolved(home_folder());
    bool remove = json_flag_at(options, "remove");
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    if (!policy || workspace_find(&workspace, home, error) < 0 ||
        (!remove && local_policy_read(&workspace, &local, error) < 0))
        return -1;
    if (!remove && !local.layer && json_array_size(json_object_get(workspace.record, "narrowings")) == 0)
        return fail(error, "there is no " LOCAL_POLICY_FILE " in %s", workspace.root);

    if (remove)
        json_object_del(workspace.record, "trusted");
    else
        local_policy_trust(&workspace, &local);
    json_t *fields =
        json_pack("{so ss ss*}", "workspace", json_printable(workspace.root), "decision",
                  remove ? "remove" : "add", "content_sha256", local.layer ? local.digest.hex : NULL);
    if (command_record(policy, "trust", fields, error) < 0 || workspace_save(&workspace, error) < 0)
        return -1;
    if (local.layer)
        command_print("trusted %s/" LOCAL_POLICY_FILE " (SHA-256 %.12s):", workspace.root, local.digest.hex);
    else
        command_print("%s", remove ? "the trust is withdrawn"
                                   : "the limits of the earlier " LOCAL_POLICY_FILE " are lifted");
    print_content(local.layer);
    return 0;
}

int command_trust(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, "it takes no file: run it in the workspace");
    struct error error;
    return command_finish(trust(options, &error), &error);
}
