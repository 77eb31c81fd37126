/* An HTTPS collector, which takes JSON Lines by POST. */
#include "broker/log/sinks.h"

#include "providers/http.h"
#include "providers/secret.h"

#include <pthread.h>

/* By reference. A keyring or a command is asked once, and again only after a refusal. */
static json_t *tokens;
static pthread_mutex_t tokens_lock = PTHREAD_MUTEX_INITIALIZER;

static int read_token(const char *reference, struct buf *token, struct error *error)
{
    pthread_mutex_lock(&tokens_lock);
    tokens = tokens ? tokens : json_object();
    const char *known = json_text_at(tokens, reference);
    int r = known ? buf_add_text(token, known) : secret_read_token(reference, token, error);
    if (r == 0 && !known)
        json_object_set_new(tokens, reference, json_string(buf_text(token)));
    pthread_mutex_unlock(&tokens_lock);
    return r;
}

static void forget_token(const char *reference)
{
    pthread_mutex_lock(&tokens_lock);
    json_object_del(tokens, reference);
    pthread_mutex_unlock(&tokens_lock);
}

int collector_send(const json_t *destination, const json_t *network, const struct buf *lines,
                   struct error *error)
{
    const char *reference = json_text_at(destination, "token");
    AUTO_BUF struct buf token = BUF(SECRET_MAX);
    if (reference && read_token(reference, &token, error) < 0)
        return fail(error, "%s: %s", json_text_at(json_object_get(destination, "secrets"), "token"),
                    error->text);

    const struct http_request request = {
        .method = "POST",
        .url = json_text_at(destination, "url"),
        .headers = (const char *const[]){"Content-Type: application/x-ndjson", "Expect:", NULL},
        .bearer = token.data,
        .body = lines->data,
    };
    AUTO_REPLY struct http_reply reply = {0};
    if (http_send(network, &request, &reply, error) < 0)
        return -1;
    if (reply.status / 100 == 2)
        return 0;
    if (reference)
        forget_token(reference);
    return fail(error, "it answered with status %ld; check its %s", reply.status,
                reply.status == 401 || reply.status == 403 ? "token"
                : reply.status >= 500                      ? "health"
                                                           : "url");
}
