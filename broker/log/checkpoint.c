#include "broker/log/checkpoint.h"

#include "broker/log/keys.h"
#include "common/clock.h"
#include "common/io.h"
#include "providers/encode.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SIGNATURE_LEN 64

static char *signed_text(int64_t seq, const char *prev, const json_t *fields)
{
    return xasprintf("stint checkpoint 1\n%" PRId64 "\n%s\n%" PRId64 "\n%s\n%" PRId64 "\n%s\n", seq, prev,
                     json_number_at(fields, "follows_seq"), json_text_or(fields, "follows", ""),
                     json_number_at(fields, "first"), json_text_or(fields, "signed_at", ""));
}

json_t *checkpoint_sign(EVP_PKEY *key, const struct audit_chain *chain, const json_t *latest, int64_t first,
                        struct error *error)
{
    json_auto_t *fields =
        json_pack("{sI ss sI ss ss}", "follows_seq", (json_int_t)json_number_at(latest, "seq"), "follows",
                  json_text_or(latest, "prev", AUDIT_FIRST_PREV), "first", (json_int_t)first, "signed_at",
                  clock_format(time(NULL)).text, "key", log_key_id(key).hex);
    AUTO_FREE char *text = signed_text(chain->seq + 1, chain->prev.hex, fields);
    unsigned char signature[SIGNATURE_LEN];
    size_t len = sizeof(signature);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context && EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
                EVP_DigestSign(context, signature, &len, (const unsigned char *)text, strlen(text)) == 1;
    EVP_MD_CTX_free(context);
    if (!done) {
        error_set(error, "cannot sign a checkpoint; check that OpenSSL allows Ed25519");
        return NULL;
    }
    AUTO_BUF struct buf encoded = BUF(KIB);
    base64_add(&encoded, signature, len);
    json_object_set_new(fields, "signature", json_string(buf_text(&encoded)));
    return TAKE(fields);
}

bool checkpoint_is_signed(const json_t *record, EVP_PKEY *key)
{
    AUTO_BUF struct buf signature = BUF(SIGNATURE_LEN);
    if (base64_decode(json_text_or(record, "signature", ""), &signature) < 0)
        return false;
    AUTO_FREE char *text =
        signed_text(json_number_at(record, "seq"), json_text_or(record, "prev", ""), record);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool good = context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
                EVP_DigestVerify(context, (const unsigned char *)signature.data, signature.len,
                                 (const unsigned char *)text, strlen(text)) == 1;
    EVP_MD_CTX_free(context);
    return good;
}

/* Durably, since a copy that a crash had emptied would look like a removed one. */
static int write_copy(const char *log, const char *line, struct error *error)
{
    AUTO_CLOSE int folder = log_folder_open(log, "", error);
    if (folder < 0)
        return -1;
    if (replace_file_durably(folder, LOG_LATEST, line, strlen(line)) < 0)
        return fail_errno(error, "cannot keep a copy of the checkpoint in %s.d", log);
    return 0;
}

int checkpoint_append(struct audit_writer *writer, EVP_PKEY *key, int64_t first, struct error *error)
{
    json_auto_t *latest = log_latest_checkpoint(writer->audit->path);
    json_t *fields = checkpoint_sign(key, &writer->chain, latest, first, error);
    size_t start = writer->pending.len;
    if (!fields || audit_add(writer, LOG_CHECKPOINT, fields, error) < 0)
        return -1;
    AUTO_FREE char *line = xstrdup(writer->pending.data + start);
    return audit_commit(writer, AUDIT_ON_DISK, error) < 0 ? -1 : write_copy(writer->audit->path, line, error);
}
