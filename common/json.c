#include "common/json.h"

#include "common/io.h"
#include "common/text.h"

#include <errno.h>
#include <string.h>

#define FILE_MAX (64 * MIB)

void json_setup(void)
{
    json_set_alloc_funcs(xmalloc, free_wiped);
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_text_or(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_text_at(object, key);
    return text ? text : otherwise;
}

int64_t json_number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_flag_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

json_t *json_list_made(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

json_t *json_object_made(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

int64_t json_number_add(json_t *object, const char *key, int64_t more)
{
    int64_t sum = json_number_at(object, key) + more;
    json_object_set_new(object, key, json_integer(sum));
    return sum;
}

void json_keep_newest(json_t *object, size_t most)
{
    while (json_object_size(object) > most)
        json_object_del(object, json_object_iter_key(json_object_iter(object)));
}

json_t *json_printable(const char *text)
{
    AUTO_FREE char *safe = text_printable(text, strlen(text));
    return json_string(safe);
}

json_t *json_bytes(const char *text)
{
    return json_string_nocheck(text);
}

bool json_list_has(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

void json_list_add(json_t *list, const char *text)
{
    if (!json_list_has(list, text))
        json_array_append_new(list, json_bytes(text));
}

const char **json_list_texts(const json_t *list)
{
    const char **texts = xcalloc(json_array_size(list) + 1, sizeof(*texts));
    for (size_t i = 0; i < json_array_size(list); i++)
        texts[i] = json_string_value(json_array_get(list, i));
    return texts;
}

json_t *json_parse_object(const char *text, size_t len)
{
    json_auto_t *value = json_loadb(text, len, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? TAKE(value) : NULL;
}

json_t *json_read_fd(int fd, size_t max)
{
    AUTO_BUF struct buf content = BUF(max);
    return read_all(fd, &content) < 0 ? NULL : json_parse_object(buf_text(&content), content.len);
}

json_t *json_read_file(int dir, const char *name, size_t max)
{
    AUTO_BUF struct buf content = BUF(max);
    if (read_file_no_links(dir, name, &content) < 0)
        return NULL;
    json_t *value = json_parse_object(buf_text(&content), content.len);
    if (!value)
        errno = EBADMSG;
    return value;
}

static int as_file(const json_t *value, struct buf *content)
{
    if (json_add_line(content, value) == 0)
        return 0;
    errno = content->full ? EFBIG : EILSEQ;
    return -1;
}

int json_write_file(int dir, const char *name, const json_t *value)
{
    AUTO_BUF struct buf content = BUF(FILE_MAX);
    return as_file(value, &content) < 0 ? -1 : replace_file(dir, name, 0600, content.data, content.len);
}

int json_memory_file(const char *name, const json_t *value, size_t max)
{
    AUTO_BUF struct buf content = BUF(max);
    return as_file(value, &content) < 0 ? -1 : memory_file(name, content.data, content.len);
}
