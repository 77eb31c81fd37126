#include "helper/client.h"

#include "common/io.h"
#include "common/listen.h"
#include "common/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

void client_begin(struct buf *request, const char *operation)
{
    wire_add(request, "version", WIRE_VERSION);
    wire_add(request, "op", operation);
}

static char *socket_path(const char *named)
{
    const char *path = named ? named : getenv("STINT_SOCKET");
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (path && path[0])
        return xstrdup(path);
    return runtime && runtime[0] == '/' && access(INSIDE_SOCKET, F_OK) < 0
               ? xasprintf("%s/stint/" STANDING_SOCKET, runtime)
               : xstrdup(INSIDE_SOCKET);
}

static int read_reply(int fd, struct buf *reply)
{
    const char *notice = read_some(fd, reply) > 0 ? text_after(buf_text(reply), "notice=") : NULL;
    if (notice)
        say("%.*s", (int)strcspn(notice, "\n"), notice);
    return wire_read(fd, reply);
}

int client_ask(const char *socket, struct buf *request, struct buf *reply, struct wire_field *fields,
               size_t count, struct error *error)
{
    AUTO_FREE char *path = socket_path(socket);
    if (wire_finish(request) < 0)
        return fail(error, "the request is too large");
    AUTO_CLOSE int fd = connect_unix(SOCK_STREAM, path, 0);
    if (fd < 0 && errno == EPERM)
        return fail(error, "the agent's own sandbox forbids the connection to stint's broker; run this "
                           "command outside that sandbox");
    if (fd < 0)
        return fail(error,
                    "cannot reach a broker at %s: %s; run this inside `stint run`, or start `stint broker`",
                    path, strerror(errno));
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || write_all(fd, request->data, request->len) < 0 ||
        read_reply(fd, reply) < 0 || !wire_complete(reply))
        return fail(error, "the broker gave no answer; its run may be ending");

    AUTO_FREE struct wire_field *all = xcalloc(count + 2, sizeof(*all));
    all[0].key = "status";
    all[1].key = "reason";
    for (size_t i = 0; i < count; i++)
        all[i + 2].key = fields[i].key;
    if (wire_parse(reply, all, count + 2, error) < 0)
        return fail(error, "the broker's answer is not valid: %s", error->text);
    if (!text_equal(all[0].value, "ok"))
        return fail(error, "%s", all[1].value ? all[1].value : "the broker refused");
    for (size_t i = 0; i < count; i++)
        fields[i].value = all[i + 2].value;
    return 0;
}
