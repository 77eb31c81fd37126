/* `stint log verify`: the chain, and the signatures of its checkpoints. */
#include "broker/log/checkpoint.h"
#include "broker/log/command.h"
#include "broker/log/keys.h"
#include "common/log_chain.h"
#include "common/options.h"
#include "common/policy/policy.h"
#include "common/progress.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define KEYS_MAX 64
#define KEPT_MAX 100000

static const struct command_help help = {
    .usage = "log verify [FILE|-] [--key FILE] [--checkpoint FILE]",
    .about = "Checks that no record was edited, removed or moved, and that each checkpoint is signed.\n"
             "It reads the log with its rotated files, or else FILE, or the standard input.\n\n"
             "Example: stint log verify --key /media/safe/log.pub --checkpoint /media/safe/checkpoints",
    .options =
        (const struct option_spec[]){
            {"key", "FILE", "trust only this key, from `stint log key`; can be repeated"},
            {"checkpoint", "FILE", "the log must hold the checkpoints in this file"},
            OPTION_CONFIG,
            {0},
        },
};

struct signers {
    struct {
        struct digest id;
        EVP_PKEY *key;
    } list[KEYS_MAX];
    size_t count;
    bool pinned;
};

static void signers_clear(struct signers *signers)
{
    while (signers->count > 0)
        log_key_close(&signers->list[--signers->count].key);
}

static EVP_PKEY *add_signer(struct signers *signers, EVP_PKEY *key)
{
    if (key) {
        signers->list[signers->count].id = log_key_id(key);
        signers->list[signers->count++].key = key;
    }
    return key;
}

static EVP_PKEY *find_signer(struct signers *signers, const char *id)
{
    for (size_t i = 0; i < signers->count; i++)
        if (text_equal(signers->list[i].id.hex, id))
            return signers->list[i].key;
    return signers->pinned || signers->count == KEYS_MAX ? NULL : add_signer(signers, log_key_known(id));
}

static const char *objection(void *data, const json_t *checkpoint)
{
    struct signers *signers = data;
    EVP_PKEY *key = find_signer(signers, json_text_or(checkpoint, "key", ""));
    if (!key)
        return signers->pinned ? "is not signed by a key that --key names"
                               : "is by a key that never signed here; if you trust one, name it with --key";
    return checkpoint_is_signed(checkpoint, key)
               ? NULL
               : "does not match its signature: it, or the chain before it, was rewritten";
}

static int pin_keys(struct signers *signers, const json_t *options, struct error *error)
{
    JSON_EACH (path, json_object_get(options, "key")) {
        if (signers->count == KEYS_MAX)
            return fail(error, "--key takes at most %d keys", KEYS_MAX);
        if (!add_signer(signers, log_key_read_public(json_string_value(path), error)))
            return -1;
        signers->pinned = true;
    }
    return 0;
}

static int expect_kept(struct log_chain *chain, const char *path, struct error *error)
{
    AUTO_READER struct log_reader reader = {0};
    if (log_open_file(&reader, path, error) < 0)
        return -1;
    size_t count = 0;
    for (bool more = true; more;) {
        more = log_next(&reader);
        json_auto_t *record = audit_parse(buf_text(&reader.line), reader.line.len);
        if (!text_equal(json_text_at(record, "event"), LOG_CHECKPOINT))
            continue;
        if (++count > KEPT_MAX)
            return fail(error, "%s holds over %d checkpoints; the last one is enough", path, KEPT_MAX);
        log_chain_expect(chain, TAKE(record));
    }
    if (log_check(&reader, error) < 0)
        return -1;
    return count > 0
               ? 0
               : fail(error, "%s holds no checkpoint; give it what `stint log checkpoint` prints", path);
}

static void conclude(struct log_chain *chain, bool pinned)
{
    if (pinned && !chain->previous)
        log_chain_object(chain, "no checkpoint in the log is signed by a key that --key names");
    if (chain->findings > 0) {
        printf("broken: %ld finding%s in %zu records\n", chain->findings,
               text_plural((size_t)chain->findings), chain->records);
        return;
    }
    printf("ok: %zu record%s in one chain; the last line's SHA-256 is %s\n", chain->records,
           text_plural(chain->records), chain->end.prev.hex);
    if (chain->first > 1)
        printf("retention has removed the records before %" PRId64 "\n", chain->first);
    if (!chain->checkpoint) {
        say("nothing is signed yet; `stint log checkpoint` signs now");
        return;
    }
    int64_t seq = json_number_at(chain->checkpoint, "seq");
    printf("signed up to record %" PRId64 ", by key %.12s; %" PRId64 " later, not yet signed\n", seq,
           json_text_at(chain->checkpoint, "key"), chain->end.seq - seq);
}

/* Returns whether there are findings, or -1. */
static int verify(const char *file, const json_t *options, struct error *error)
{
    CLEANUP(signers_clear) struct signers signers = {0};
    AUTO_READER struct log_reader reader = {0};
    AUTO_CHAIN struct log_chain chain = LOG_CHAIN;
    chain.out = stdout;
    chain.objection = objection;
    chain.data = &signers;
    chain.wanted = LOG_CHECKPOINT;
    json_auto_t *policy = file ? NULL : policy_load(option_value(options, "config"), error);
    if ((!file && !policy) || pin_keys(&signers, options, error) < 0)
        return -1;
    JSON_EACH (path, json_object_get(options, "checkpoint"))
        if (expect_kept(&chain, json_string_value(path), error) < 0)
            return -1;
    const char *log = policy_log_path(policy);
    if ((file ? log_open_file(&reader, file, error) : log_chain_open(&chain, &reader, log, error)) < 0)
        return -1;

    bool began = progress_begin("checking the log");
    for (json_t *record = NULL; (record = log_chain_next(&chain, &reader));)
        json_decref(record);
    progress_end(&began);
    if (log_check(&reader, error) < 0)
        return -1;
    /* As when the program that was to fill a pipe has failed. */
    if (file && chain.records == 0)
        log_chain_object(&chain, "there is no record to check");
    conclude(&chain, signers.pinned);
    return fflush(stdout) != 0 ? fail_errno(error, "cannot write the output") : chain.findings > 0;
}

int command_log_verify(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (!text_equal(argv[0], "verify") || (argv[1] && argv[2]))
        options_misuse(&help, "name one file at most; for several, pipe them in with cat");
    struct error error;
    int r = verify(argv[1], options, &error);
    if (r < 0)
        say("%s", error.text);
    return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
