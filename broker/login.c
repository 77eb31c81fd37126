#include "broker/login.h"

#include "broker/input.h"
#include "providers/device_flow.h"
#include "providers/keyring.h"
#include "providers/login.h"

#include <stdlib.h>
#include <unistd.h>

static int sign_in(const char *service, const json_t *network, struct error *error)
{
    /* Before anybody is sent to a browser. */
    json_auto_t *names = keyring_list(error);
    return names ? device_flow_sign_in(service, network, error) : login_lacks_keyring(error);
}

static int sign_out(const char *service, const json_t *network, struct error *error)
{
    int ended = login_end(service, network, error);
    if (ended >= 0)
        say("%s %s", ended ? "signed out of" : "you were not signed in to", service);
    return ended;
}

static int for_each_service(int (*act)(const char *service, const json_t *network, struct error *error))
{
    json_auto_t *input = input_read(STDIN_FILENO, "login");
    if (!input)
        return EXIT_USAGE;
    int status = EXIT_SUCCESS;
    JSON_EACH (service, json_object_get(input, "services")) {
        struct error error;
        if (act(json_string_value(service), json_object_get(input, "network"), &error) < 0) {
            say("%s", error.text);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

int command_login(UNUSED char **argv)
{
    return for_each_service(sign_in);
}

int command_logout(UNUSED char **argv)
{
    return for_each_service(sign_out);
}
