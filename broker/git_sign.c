/* Signs git commits with the user's key, and nothing else: no tag, no push certificate, no login challenge.
 */
#include "broker/operations.h"
#include "broker/worker.h"
#include "common/io.h"
#include "common/text.h"
#include "common/wire.h"
#include "providers/secret.h"

#include <stdlib.h>
#include <string.h>

#define SIGNATURES_MAX 10000
#define AT_ONCE_MAX 8
#define SUBJECT_RECORDED 200

struct signing {
    struct client *client;
    const char *command;
    struct buf commit, signature;
    json_t *fields;
    int result;
    struct error error;
};

static unsigned under_way, made;

static void signing_free(struct signing **signing)
{
    if (*signing) {
        buf_clear(&(*signing)->commit);
        buf_clear(&(*signing)->signature);
        json_decref((*signing)->fields);
    }
    free(*signing);
}

/* The value of the header at `*at` if it has this name, moving past it. */
static char *take_header(const char **at, const char *name)
{
    const char *value = text_after(*at, name);
    const char *end = value ? strchr(value, '\n') : NULL;
    if (!end)
        return NULL;
    *at = end + 1;
    return xstrndup(value, (size_t)(end - value));
}

static bool is_object_id(const char *text)
{
    return text && text_made_of(text, TEXT_HEX) && (strlen(text) == 40 || strlen(text) == 64);
}

/* The fields of the commit's record. NULL if the bytes are not a commit's. */
static json_t *describe_commit(const struct buf *commit)
{
    const char *at = buf_text(commit);
    json_auto_t *parents = json_array();
    AUTO_FREE char *tree = take_header(&at, "tree ");
    while (text_after(at, "parent ")) {
        AUTO_FREE char *parent = take_header(&at, "parent ");
        if (!is_object_id(parent))
            return NULL;
        json_list_add(parents, parent);
    }
    AUTO_FREE char *author = take_header(&at, "author ");
    AUTO_FREE char *committer = take_header(&at, "committer ");
    const char *message = committer ? strstr(at - 1, "\n\n") : NULL;
    if (!is_object_id(tree) || !author || !message || strlen(commit->data) != commit->len)
        return NULL;

    AUTO_FREE char *subject = xstrndup(message + 2, SUBJECT_RECORDED);
    subject[strcspn(subject, "\n")] = '\0';
    return json_pack("{ss sO so so so ss}", "tree", tree, "parents", parents, "author",
                     json_printable(author), "committer", json_printable(committer), "subject",
                     json_printable(subject), "commit_sha256", digest_of(commit->data, commit->len).hex);
}

static void refuse(struct client *client, const char *reason)
{
    ledger_deny(&client->broker->ledger,
                json_pack("{ss so}", "what", "sign", "reason", json_printable(reason)));
    desk_refuse(client, reason);
}

static void sign_blocking(void *data)
{
    struct signing *signing = data;
    AUTO_CLOSE int input = memory_file("commit", signing->commit.data, signing->commit.len);
    signing->result = input < 0
                          ? fail_errno(&signing->error, "cannot pass the commit on")
                          : secret_run_command(signing->command, input, &signing->signature, &signing->error);
    if (signing->result < 0)
        error_set(&signing->error, "cannot sign with the key in the policy's `signing`: %s",
                  signing->error.text);
}

static void on_signed(void *data)
{
    CLEANUP(signing_free) struct signing *signing = data;
    under_way--;
    /* As with a token: no record, no signature. */
    if (signing->result < 0 || ledger_require(&signing->client->broker->ledger, "sign", TAKE(signing->fields),
                                              AUDIT_ON_DISK, &signing->error) < 0) {
        refuse(signing->client, signing->error.text);
        return;
    }
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    wire_add_bytes(&reply, "signature", &signing->signature);
    desk_reply(signing->client, &reply);
}

void git_sign(struct client *client, const struct desk_request *request)
{
    const json_t *settings = json_object_get(json_object_get(client->broker->brief, "policy"), "signing");
    CLEANUP(signing_free) struct signing *signing = xcalloc(1, sizeof(*signing));
    *signing = (struct signing){.client = client,
                                .command = text_after(json_text_or(settings, "command", ""), "command:"),
                                .commit = BUF(WIRE_BYTES_MAX),
                                .signature = BUF(WIRE_BYTES_MAX)};
    if (wire_bytes(request->payload, &signing->commit) == 0)
        signing->fields = describe_commit(&signing->commit);

    if (!signing->command) {
        refuse(client, "signing is off; a person can turn it on with `signing` in the policy");
    } else if (client->broker->revoked) {
        refuse(client, "the user has revoked this run, so it signs nothing more");
    } else if (!signing->fields) {
        refuse(client, "only commits are signed here; make a tag unsigned, or sign it outside the sandbox");
    } else if (under_way >= AT_ONCE_MAX) {
        refuse(client, "too many commits are being signed at once; try again");
    } else if (made >= SIGNATURES_MAX) {
        refuse(client, "this run has had all its signatures; start a new run");
    } else if (worker_run(client->broker->base, sign_blocking, on_signed, signing, &signing->error) < 0) {
        refuse(client, signing->error.text);
    } else {
        (void)TAKE(signing);
        under_way++;
        made++;
    }
}
