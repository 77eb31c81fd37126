#include "broker/gateway/http_head.h"

#include "common/buf.h"
#include "common/text.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TOKEN TEXT_ALNUM "!#$%&'*+-.^_`|~"

const char *http_head_get(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->count; i++)
        if (strcasecmp(head->fields[i].name, name) == 0)
            return head->fields[i].value;
    return NULL;
}

size_t http_head_count(const struct http_head *head, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < head->count; i++)
        count += strcasecmp(head->fields[i].name, name) == 0;
    return count;
}

static bool list_has(const char *list, const char *item)
{
    while (*(list += strspn(list, ", \t"))) {
        size_t len = strcspn(list, ", \t");
        if (strncasecmp(list, item, len) == 0 && item[len] == '\0')
            return true;
        list += len;
    }
    return false;
}

bool http_head_lists(const struct http_head *head, const char *name, const char *item)
{
    for (size_t i = 0; i < head->count; i++)
        if (strcasecmp(head->fields[i].name, name) == 0 && list_has(head->fields[i].value, item))
            return true;
    return false;
}

int http_head_add(struct http_head *head, const char *name, const char *value)
{
    if (!text_made_of(name, TOKEN))
        return -1;
    for (const char *c = value; *c; c++)
        if (*c != '\t' && text_has_control(c, 1))
            return -1;
    head->fields = xreallocarray(head->fields, head->count + 1, sizeof(*head->fields));
    head->fields[head->count++] = (struct http_field){xstrdup(name), xstrdup(value)};
    return 0;
}

int http_head_set(struct http_head *head, const char *name, const char *value)
{
    http_head_remove(head, name);
    return http_head_add(head, name, value);
}

int http_head_set_basic(struct http_head *head, const char *name, const struct buf *login)
{
    char *value = xcalloc(2, login->len + sizeof("Basic "));
    EVP_EncodeBlock((unsigned char *)stpcpy(value, "Basic "), (const unsigned char *)buf_text(login),
                    (int)login->len);
    int r = http_head_set(head, name, value);
    free_wiped(value);
    return r;
}

static void field_clear(struct http_field *field)
{
    free(field->name);
    free_wiped(field->value);
}

void http_head_remove(struct http_head *head, const char *names)
{
    size_t kept = 0;
    for (size_t i = 0; i < head->count; i++) {
        if (list_has(names, head->fields[i].name))
            field_clear(&head->fields[i]);
        else
            head->fields[kept++] = head->fields[i];
    }
    head->count = kept;
}

void http_head_strip(struct http_head *head)
{
    AUTO_BUF struct buf names = BUF(SIZE_MAX);
    /* The "Connection: close" that is sent on would name a field "Close". */
    buf_add_text(&names, "Close, Connection, Keep-Alive, Proxy-Authenticate, Proxy-Authentication-Info, "
                         "Proxy-Authorization, Proxy-Connection, TE, Trailer, Transfer-Encoding, Upgrade");
    for (size_t i = 0; i < head->count; i++)
        if (strcasecmp(head->fields[i].name, "Connection") == 0)
            buf_printf(&names, ",%s", head->fields[i].value);
    http_head_remove(head, buf_text(&names));
}

void http_head_set_target(struct http_head *head, const char *target)
{
    char *copy = xstrdup(target);
    free(head->target);
    head->target = copy;
}

void http_head_clear(struct http_head *head)
{
    for (size_t i = 0; i < head->count; i++)
        field_clear(&head->fields[i]);
    free(head->fields);
    free(head->target);
    *head = (struct http_head){0};
}
