#include "helper/init_cloud.h"

#include "common/init.h"
#include "common/listen.h"
#include "common/process.h"
#include "common/text.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *value_of(char **variables, const char *prefix)
{
    while (*variables && !text_after(*variables, prefix))
        variables++;
    return *variables ? text_after(*variables, prefix) : NULL;
}

int cloud_listen(char **variables)
{
    const char *text = value_of(variables, INIT_CREDENTIAL_PORT "=");
    uint64_t port = 0;
    errno = text ? EINVAL : 0;
    if (!text || text_to_number(text, UINT16_MAX, &port) < 0)
        return -1;
    return listen_on(SOCK_STREAM, INADDR_LOOPBACK, (uint16_t)port);
}

pid_t cloud_serve(int listener, char **variables)
{
    pid_t server = process_start(&(struct process_spec){
        INSIDE_CREDENTIAL, (const char *const[]){CREDENTIAL_PROGRAM, INIT_CREDENTIAL_SERVE, NULL},
        (const char *const *)variables, (int[]){listener, -1, -1}, 3});
    AUTO_CLOSE int refused = server < 0 ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    return server;
}

bool cloud_write_token_files(char **variables)
{
    if (!value_of(variables, INIT_TOKEN_FILES "="))
        return true;
    pid_t writer = fork();
    if (writer == 0) {
        execve(INSIDE_CREDENTIAL,
               (char *const *)(const char *const[]){CREDENTIAL_PROGRAM, INIT_CREDENTIAL_KEEP, NULL},
               variables);
        _exit(EXIT_OWN_FAILURE);
    }
    return writer > 0 && process_wait(writer) == 0;
}
