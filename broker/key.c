/* `stint key`: keys in the desktop keyring. */
#include "broker/broker.h"
#include "common/io.h"
#include "common/options.h"
#include "common/progress.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "providers/keyring.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "key import NAME [FILE] | list [--json] | remove NAME",
    .about = "Keeps keys in the desktop keyring, where a policy finds them as keyring:NAME.\n"
             "import reads FILE, or else standard input.\n\n"
             "Example: stint key import github-app ~/Downloads/my-app.private-key.pem",
    .options = (const struct option_spec[]){OPTION_JSON,
                                            {"replace", NULL, "let import replace a key of the same name"},
                                            {0}},
};

static int import(const char *name, const char *file, bool replace, struct error *error)
{
    PROGRESS("waiting for the key and the keyring");
    AUTO_BUF struct buf key = BUF(SECRET_MAX);
    bool from_file = file && !text_equal(file, "-");
    if (!from_file && isatty(STDIN_FILENO))
        return fail(error, "a key typed here would show on the screen; name its file, or pipe it in");
    if ((from_file ? read_file(AT_FDCWD, file, &key) : read_all(STDIN_FILENO, &key)) < 0)
        return fail(error, "cannot read the key: %s; give a readable file of at most %zu bytes",
                    strerror(errno), SECRET_MAX);
    json_auto_t *as_text = json_stringn(buf_text(&key), key.len);
    if (key.len == 0 || !as_text || strlen(key.data) != key.len)
        return fail(error, "the key is empty, or is not UTF-8 text; give a PEM file or a token");

    json_auto_t *names = keyring_list(error);
    if (!names)
        return -1;
    if (!replace && json_list_has(names, name))
        return fail(error, "the keyring has a key named %s already; add --replace to overwrite it", name);
    if (keyring_store(name, key.data, error) < 0)
        return -1;
    say("stored; write \"key: keyring:%s\" in the policy%s", name, from_file ? ", and delete the file" : "");
    return 0;
}

static int list(bool as_json, struct error *error)
{
    json_auto_t *names = keyring_list(error);
    if (!names)
        return -1;
    if (as_json)
        return json_dumpf(names, stdout, 0) < 0 || putchar('\n') == EOF ? fail_errno(error, "cannot print")
                                                                        : 0;
    JSON_EACH (name, names)
        puts(json_string_value(name));
    return 0;
}

int command_key(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    const char *name = argv[0] ? argv[1] : NULL;
    if (name && !is_keyring_name(name))
        options_misuse(&help, "a key's name is made of letters, digits, \".\", \"-\" and \"_\"");

    struct error error;
    int r = 0;
    if (text_equal(argv[0], "import") && name && (!argv[2] || !argv[3]))
        r = import(name, argv[2], json_flag_at(options, "replace"), &error);
    else if (text_equal(argv[0], "list") && !name)
        r = list(json_flag_at(options, "json"), &error);
    else if (text_equal(argv[0], "remove") && name && !argv[2])
        r = keyring_remove(name, &error);
    else
        options_misuse(&help, "say what to do, and with which key");
    if (r < 0)
        say("%s", error.text);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
