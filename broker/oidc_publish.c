/* `stint-broker oidc FOLDER`: the second half of `stint oidc`. Standard input has {name, settings, network}.
 */
#include "broker/oidc_publish.h"

#include "broker/input.h"
#include "common/io.h"
#include "common/path.h"
#include "providers/oidc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int write_document(const char *root, const char *below, const json_t *document, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s%s", root, below);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_BUF struct buf text = BUF(MIB);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, parent, 0755);
    if (folder < 0 || json_add_line(&text, document) < 0 ||
        replace_file(folder, path_name(path), 0644, text.data, text.len) < 0)
        return fail_errno(error, "cannot write %s", path);
    puts(path);
    return 0;
}

static int publish(const json_t *brief, const char *folder, struct error *error)
{
    struct provider provider = {.name = json_text_at(brief, "name"),
                                .settings = json_object_get(brief, "settings"),
                                .network = json_object_get(brief, "network")};
    json_auto_t *keys = oidc_keys(&provider, error);
    json_auto_t *discovery = oidc_discovery(&provider);
    if (!keys || write_document(folder, OIDC_KEYS_PATH, keys, error) < 0 ||
        write_document(folder, OIDC_DISCOVERY_PATH, discovery, error) < 0)
        return -1;
    say("serve these below %s; they hold no secret", json_text_at(provider.settings, "issuer"));
    return 0;
}

int command_oidc_publish(char **argv)
{
    /* With no folder, `stint` has not started it, whatever its input. */
    json_auto_t *brief = input_read(argv[1] ? STDIN_FILENO : -1, "oidc");
    if (!brief)
        return EXIT_USAGE;
    struct error error;
    if (publish(brief, argv[1], &error) == 0)
        return EXIT_SUCCESS;
    say("%s", error.text);
    return EXIT_FAILURE;
}
