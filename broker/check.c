/* `stint-broker check`, for `stint doctor`: tests each provider in its input, and prints {NAME: problem or
 * null}. */
#include "broker/broker.h"
#include "broker/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int command_check(UNUSED char **argv)
{
    json_auto_t *brief = input_read(STDIN_FILENO, "doctor");
    if (!brief)
        return EXIT_USAGE;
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
