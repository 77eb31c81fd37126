/*
 * Git LFS. A batch call says where each object goes, often to another host and with a login of its own. Those
 * exact requests then pass as the forge wrote them, so that such a host takes no upload for anybody else.
 */
#include "broker/gateway/ask_call.h"
#include "broker/gateway/judges.h"
#include "common/text.h"

#include <string.h>

#define TRANSFERS_MAX 2048
#define TRANSFER_SIZE_MAX (8 * KIB)
#define LOGIN_LEAST 8 /* Masking a shorter one would spoil objects that hold its bytes by chance. */

static char *transfer_key(const char *method, const struct endpoint *host, const struct url *url)
{
    return xasprintf("%s %s%s%s", method, endpoint_format(host, 0).text, url->path, url->query);
}

static void remember_transfer(struct exchange *exchange, const char *method, json_t *action)
{
    json_t *transfers = exchange->gateway->transfers;
    struct endpoint host;
    const char *target = NULL;
    CLEANUP(url_clear) struct url url = {0};
    struct error ignored;
    if (endpoint_from_url(json_text_or(action, "href", ""), &host, &target) < 0 ||
        url_parse(target, &url, &ignored) < 0 ||
        json_dumpb(action, NULL, 0, JSON_COMPACT) > TRANSFER_SIZE_MAX)
        return;
    AUTO_FREE char *key = transfer_key(method, &host, &url);
    json_object_del(transfers, key);
    json_object_set_new_nocheck(
        transfers, key,
        json_pack("{sO* sO}", "header", json_object_get(action, "header"), "loan", exchange->loan));
    json_keep_newest(transfers, TRANSFERS_MAX);
}

static void learn_transfers(struct exchange *exchange, struct bytes body)
{
    json_auto_t *reply = json_parse_object(body.at, body.len);
    JSON_EACH (object, json_object_get(reply, "objects")) {
        const json_t *actions = json_object_get(object, "actions");
        remember_transfer(exchange, "GET", json_object_get(actions, "download"));
        if (exchange->writes) {
            remember_transfer(exchange, "PUT", json_object_get(actions, "upload"));
            remember_transfer(exchange, "POST", json_object_get(actions, "verify"));
        }
    }
}

bool pass_lfs_transfer(struct exchange *exchange)
{
    struct http_head *request = exchange->request;
    AUTO_FREE char *key =
        transfer_key(http_method_str(request->method), &exchange->route.target, &exchange->url);
    const json_t *transfer = json_object_get(exchange->gateway->transfers, key);
    if (!transfer)
        return false;
    struct http_head added = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(transfer, "header"), name, value)
        if (json_is_string(value))
            (void)http_head_set(&added, name, json_string_value(value));
    http_head_strip(&added);
    http_head_remove(&added, "Content-Length, Host");
    for (size_t i = 0; i < added.count; i++)
        (void)http_head_set(request, added.fields[i].name, added.fields[i].value);
    /* Some forges hand back the login of the batch call. */
    const char *login = http_head_get(&added, "Authorization");
    login = login && strchr(login, ' ') ? strchr(login, ' ') + 1 : login;
    if (login && strlen(login) >= LOGIN_LEAST)
        mask_add(relay_mask(exchange->relay), login, strlen(login));
    http_head_clear(&added);

    request->websocket = false;
    json_t *repo = json_object_get(json_object_get(transfer, "loan"), "repo");
    exchange_pass(exchange, "lfs.transfer", json_pack("{sO ss}", "repo", repo, "path", "(an LFS object)"));
    return true;
}

static void judge_batch(struct exchange *exchange)
{
    static const char *const keys[] = {"operation", "transfers", "ref", "objects", "hash_algo", NULL};
    const char *operation = json_text_at(exchange->notes, "operation");
    exchange->writes = !text_equal(operation, "download");
    if (exchange->writes && !text_equal(operation, "upload")) {
        exchange_deny(exchange, "api.malformed", "an LFS batch must be a download or an upload");
        return;
    }
    if (exchange->writes && !loan_is_unruled(exchange->loan) && !require_contents_write(exchange))
        return;
    /* Written anew: to some parsers, "Operation" is the same key. */
    json_auto_t *body = json_object();
    STRV_EACH (key, keys)
        json_object_set(body, key, json_object_get(exchange->notes, key));
    exchange_set_json(exchange, body);
    exchange->learn = learn_transfers;
    exchange_pass(exchange, exchange->writes ? "lfs.upload" : "lfs.download", NULL);
}

void judge_lfs(struct exchange *exchange, const char *rest)
{
    bool posts = exchange->request->method == HTTP_POST && !exchange->url.query[0];
    exchange->errors_in_json = true;
    if (posts && text_equal(rest, "/objects/batch")) {
        exchange_gather_json(exchange, judge_batch);
    } else if (request_is_read(exchange->request)) {
        exchange_pass(exchange, "lfs.download", NULL);
    } else if (posts && text_equal(rest, "/locks/verify")) {
        /* It changes nothing, but a forge answers it only to a token that can write. */
        exchange->writes = true;
        if (require_contents_write(exchange))
            exchange_pass(exchange, "lfs.upload", NULL);
    } else {
        exchange->writes = true;
        exchange->what = "taking or releasing an LFS lock";
        (void)http_head_set(exchange->request, "Content-Type", "application/vnd.git-lfs+json");
        judge_otherwise(exchange,
                        &(struct api_call){"lfs.locks", .instead = "Ask the user", .needs = "contents"});
    }
}
