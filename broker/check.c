/* `stint-broker check`, for `stint doctor`: tests each provider in its input, and prints {NAME: problem or
 * null}. */
#include "broker/broker.h"
#include "common/brief.h"
#include "common/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int command_check(UNUSED char **argv)
{
    AUTO_BUF struct buf text = BUF(BRIEF_MAX);
    json_auto_t *brief =
        read_regular(STDIN_FILENO, &text) < 0 ? NULL : json_parse_object(buf_text(&text), text.len);
    if (!brief) {
        say("this command is for `stint doctor` to start; see `stint --help`");
        return EXIT_USAGE;
    }
    json_auto_t *problems = json_object();
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(brief, "providers"), name, settings) {
        struct provider *provider = provider_new(name, settings, json_object_get(brief, "network"));
        struct error error;
        json_object_set_new(problems, name,
                            provider->ops->check(provider, &error) < 0 ? json_printable(error.text)
                                                                       : json_null());
        provider_free(provider);
    }
    return json_dumpf(problems, stdout, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
