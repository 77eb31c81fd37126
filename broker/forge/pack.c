#define ZLIB_CONST
#include "broker/forge/pack.h"

#include "common/git_delta.h"
#include "common/text.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define PACK_HEAD 12
#define MORE 0x80 /* In a byte of a number, says that another follows. */

enum object_type {
    COMMIT = 1,
    TAG = 4,
    DELTA_BY_OFFSET = 6,
    DELTA_BY_ID = 7
};

struct object {
    size_t offset;
    unsigned type;
    char id[2 * EVP_MAX_MD_SIZE + 1];
    char *data;
    size_t len;
};

struct reader {
    struct bytes rest;
    bool ran_out;
    const EVP_MD *hash;
    struct object *objects; /* Commits and tags, in the pack's order. */
    size_t count;
    size_t total;
};

/* 0 at the end, which also ends any number. */
static unsigned take_byte(struct reader *reader)
{
    if (reader->rest.len == 0) {
        reader->ran_out = true;
        return 0;
    }
    bytes_skip(&reader->rest, 1);
    return (unsigned char)reader->rest.at[-1];
}

/* Continues a little-endian number in 7-bit groups. SIZE_MAX if it is absurd. */
static size_t take_size(struct reader *reader, unsigned byte, size_t size, unsigned shift)
{
    for (; byte & MORE; shift += 7) {
        if (shift > 28)
            return SIZE_MAX;
        byte = take_byte(reader);
        size |= (size_t)(byte & 0x7f) << shift;
    }
    return size;
}

static const struct object *base_by_offset(struct reader *reader, size_t offset)
{
    unsigned byte = take_byte(reader);
    size_t distance = byte & 0x7f;
    while ((byte & MORE) && distance <= offset) {
        byte = take_byte(reader);
        distance = ((distance + 1) << 7) | (byte & 0x7f);
    }
    for (size_t i = reader->count; i-- > 0;)
        if (reader->objects[i].offset + distance == offset)
            return &reader->objects[i];
    return NULL;
}

static const struct object *base_by_id(struct reader *reader)
{
    unsigned char raw[EVP_MAX_MD_SIZE];
    char id[2 * EVP_MAX_MD_SIZE + 1];
    size_t len = (size_t)EVP_MD_get_size(reader->hash);
    for (size_t i = 0; i < len; i++)
        raw[i] = (unsigned char)take_byte(reader);
    text_hex(raw, len, id);
    for (size_t i = reader->count; i-- > 0;)
        if (text_equal(reader->objects[i].id, id))
            return &reader->objects[i];
    return NULL;
}

static bool reserve(struct reader *reader, size_t len)
{
    if (len > PACK_COMMIT_MAX || reader->total + len > PACK_COMMITS_TOTAL_MAX)
        return false;
    reader->total += len;
    return true;
}

/* NULL unless it has exactly the length that it claims. */
static char *take_deflated(struct reader *reader, size_t len)
{
    if (!reserve(reader, len))
        return NULL;
    AUTO_FREE char *data = xcalloc(1, len + 1);
    z_stream stream = {.next_in = (const Bytef *)reader->rest.at,
                       .avail_in = (uInt)reader->rest.len,
                       .next_out = (Bytef *)data,
                       .avail_out = (uInt)len + 1};
    if (inflateInit(&stream) != Z_OK)
        return NULL;
    int status = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    bytes_skip(&reader->rest, stream.total_in);
    reader->ran_out |= status == Z_BUF_ERROR && stream.avail_in == 0;
    return status == Z_STREAM_END && stream.total_out == len ? TAKE(data) : NULL;
}

/* Replaces the object's delta by what it makes of the base. */
static int undelta(struct reader *reader, const struct object *base, struct object *object)
{
    AUTO_FREE char *instructions = TAKE(object->data);
    size_t delta_len = object->len;
    size_t len = git_delta_length(instructions, delta_len, base->len);
    if (!reserve(reader, len))
        return -1;
    *object = (struct object){
        .offset = object->offset, .type = base->type, .data = xcalloc(1, len + 1), .len = len};
    return git_delta_apply(instructions, delta_len, base->data, base->len, object->data);
}

static int compute_id(const EVP_MD *hash, struct object *object)
{
    AUTO_FREE char *head = xasprintf("%s %zu", object->type == COMMIT ? "commit" : "tag", object->len);
    unsigned char raw[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context && EVP_DigestInit_ex(context, hash, NULL) &&
                EVP_DigestUpdate(context, head, strlen(head) + 1) &&
                EVP_DigestUpdate(context, object->data, object->len) &&
                EVP_DigestFinal_ex(context, raw, &len);
    EVP_MD_CTX_free(context);
    text_hex(raw, len, object->id);
    return done ? 0 : -1;
}

/* Fails at the first tree or blob too. The object's data is the caller's even then. */
static int take_object(struct reader *reader, struct object *object)
{
    unsigned byte = take_byte(reader);
    object->type = (byte >> 4) & 0x7;
    object->len = take_size(reader, byte, byte & 0xf, 4);
    const struct object *base = object->type == DELTA_BY_OFFSET ? base_by_offset(reader, object->offset)
                                : object->type == DELTA_BY_ID   ? base_by_id(reader)
                                                                : NULL;
    if (reader->ran_out || (!base && object->type != COMMIT && object->type != TAG))
        return -1;
    object->data = take_deflated(reader, object->len);
    if (!object->data || (base && undelta(reader, base, object) < 0))
        return -1;
    return compute_id(reader->hash, object);
}

static bool take_id_line(struct bytes *text, const char *key, size_t id_len, char *id)
{
    if (!bytes_take(text, key) || text->len <= id_len || text->at[id_len] != '\n' ||
        text_copy(id, id_len + 1, text->at, id_len) < 0 || !text_made_of(id, TEXT_HEX))
        return false;
    bytes_skip(text, id_len + 1);
    return true;
}

/* To git, only the lines right after the tree name parents. */
static json_t *parents_of(const struct object *commit)
{
    struct bytes text = {commit->data, commit->len};
    char id[sizeof(commit->id)];
    json_t *parents = json_array();
    if (take_id_line(&text, "tree ", strlen(commit->id), id))
        while (take_id_line(&text, "parent ", strlen(commit->id), id) && text.len > 0)
            json_array_append_new(parents, json_string(id));
    return parents;
}

static json_t *commit_parents(const struct object *object)
{
    return object->type == COMMIT ? parents_of(object) : NULL;
}

static json_t *outline_of(const struct object *object)
{
    struct bytes text = {object->data, object->len};
    char id[sizeof(object->id)];
    const char *blank = memmem(object->data, object->len, "\n\n", 2);
    AUTO_FREE char *start = xstrndup(blank ? blank + strspn(blank, "\n") : "", PACK_SUBJECT_MAX);
    bool tags = object->type == TAG && take_id_line(&text, "object ", strlen(object->id), id);
    return json_pack("{so so}", "subject", json_bytes(start), "parents",
                     tags ? json_pack("[s]", id) : parents_of(object));
}

/* {ID: VALUE}, for each object that `describe` gives a value. */
static json_t *read_objects(struct bytes pack, bool sha256, json_t *(*describe)(const struct object *),
                            bool *cut_short)
{
    json_t *commits = json_object();
    struct reader reader = {.rest = pack, .hash = sha256 ? EVP_sha256() : EVP_sha1()};
    size_t claimed = 0;
    for (size_t i = 0; i < PACK_HEAD; i++)
        claimed = (claimed << 8 | take_byte(&reader)) & UINT32_MAX;
    size_t most = claimed < PACK_COMMITS_MAX ? claimed : PACK_COMMITS_MAX;
    AUTO_FREE struct object *objects = reader.objects = xcalloc(most + 1, sizeof(*objects));

    for (; reader.count < most; reader.count++) {
        struct object *object = &objects[reader.count];
        object->offset = pack.len - reader.rest.len;
        if (take_object(&reader, object) < 0)
            break;
        json_object_set_new(commits, object->id, describe(object));
    }
    for (size_t i = 0; i <= reader.count; i++)
        free(objects[i].data);
    *cut_short = reader.ran_out;
    return commits;
}

json_t *pack_commits(struct bytes pack, bool sha256, bool *cut_short)
{
    return read_objects(pack, sha256, commit_parents, cut_short);
}

json_t *pack_outline(struct bytes pack, bool sha256)
{
    bool cut_short = false;
    return read_objects(pack, sha256, outline_of, &cut_short);
}

json_t *pack_frontier(const json_t *commits, const json_t *shallow, const char *old, const char *new)
{
    json_auto_t *frontier = json_array();
    json_auto_t *seen = json_object();
    json_auto_t *queue = json_pack("[s]", new);
    JSON_EACH (item, queue) {
        const char *id = json_string_value(item);
        if (text_equal(id, old))
            return NULL;
        if (json_object_get(seen, id))
            continue;
        json_object_set_new(seen, id, json_true());
        if (!json_object_get(commits, id))
            json_array_append(frontier, item);
        else if (!json_object_get(shallow, id))
            json_array_extend(queue, json_object_get(commits, id));
    }
    return TAKE(frontier);
}
