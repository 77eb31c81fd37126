/* Commit signing: git inside asks the broker, which runs ssh-keygen or gpg outside. */
#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/git/config.h"
#include "scrubber/plan/secrets.h"

#include <string.h>
#include <unistd.h>

#define INSIDE_SIGN INSIDE_BIN "/stint-sign"

static json_t *signing_words(json_t *signing, struct error *error)
{
    const char *key = json_text_at(signing, "key");
    if (!text_equal(json_text_at(signing, "format"), "ssh"))
        return json_pack("[sssssss]", "gpg", "--batch", "--no-tty", "--armor", "--detach-sign",
                         "--local-user", key);
    AUTO_FREE char *path = path_absolute(key, "/");
    if ((key[0] != '/' && key[0] != '~') || access(path, R_OK) < 0) {
        error_set(error,
                  "signing.key: cannot read it; give the full path of the SSH key, or of its .pub file");
        return NULL;
    }
    /* With "git" as its namespace, the signature is good for nothing else, such as a login. */
    return json_pack("[sssssso]", "ssh-keygen", "-Y", "sign", "-n", "git", "-f", json_bytes(path));
}

int plan_signing(struct plan *plan, struct error *error)
{
    json_t *signing = json_object_get(plan->policy, "signing");
    if (!signing)
        return 0;
    json_auto_t *words = signing_words(signing, error);
    AUTO_FREE char *program = words ? program_path("stint-sign", error) : NULL;
    if (!program)
        return -1;
    AUTO_FREE char *command = command_join(words);
    json_object_set_new(signing, "command", json_sprintf("command:%s", command));
    if (secret_resolve_command(plan, signing, "command", error) < 0)
        return fail(error, "signing: %s", error->text);

    /* Where the key's two halves are, for plan_guard. */
    const char *named = json_string_value(json_array_get(words, json_array_size(words) - 1));
    AUTO_FREE char *secret =
        named[0] == '/'
            ? xstrndup(named, strlen(named) - (text_ends_with(named, ".pub") ? strlen(".pub") : 0))
            : xdg_folder("GNUPGHOME", ".gnupg");
    json_object_set_new(signing, "secret", json_bytes(secret));
    json_object_set_new(signing, "named", json_bytes(named[0] == '/' ? named : secret));
    mounts_add(&plan->mounts, MOUNT_BIND, INSIDE_SIGN, program, 0, "stint's helper");
    return 0;
}

void plan_git_signing(struct plan *plan, json_t *config)
{
    const json_t *signing = json_object_get(plan->policy, "signing");
    if (!signing) {
        if (git_value_is_true(git_config_get(plan->git_config, "commit", NULL, "gpgsign")))
            plan_notice(plan, "commits made inside are not signed, since your key stays outside; to sign "
                              "them, add `signing` to the policy");
        return;
    }
    git_config_add(config, "commit", NULL, "gpgSign", "true");
    git_config_add(config, "gpg", NULL, "format", json_text_at(signing, "format"));
    git_config_add(config, "gpg", "ssh", "program", INSIDE_SIGN);
    git_config_add(config, "gpg", "openpgp", "program", INSIDE_SIGN);
    git_config_add(config, "user", NULL, "signingKey", "kept-outside-by-stint");
}
