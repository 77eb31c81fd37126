/* A request's query and body, as request.h offers them. */
#include "broker/service/request.h"

#include "common/text.h"

#include <string.h>
#include <strings.h>

#define PARAMETERS_MOST 64

/* A token is most of a request, and needs no decoding: "%", "+" and control characters lie below ",". */
static bool is_verbatim(const char *text, size_t len)
{
    unsigned char special = 0;
    for (size_t i = 0; i < len; i++)
        special |= (unsigned char)((unsigned char)(text[i] - ',') > '~' - ',');
    return !special;
}

static json_t *decode(const char *text, const char *end)
{
    if (is_verbatim(text, (size_t)(end - text)))
        return json_stringn_nocheck(text, (size_t)(end - text));
    char *plain = xcalloc((size_t)(end - text) + 1, 1);
    size_t len = 0;
    for (; text < end; text++) {
        bool escape = *text == '%' && end - text > 2 && text_hex_byte(text + 1) >= 0;
        if (escape)
            plain[len++] = (char)text_hex_byte(text + 1);
        else
            plain[len++] = (char)(*text == '%' ? '\0' : *text == '+' ? ' ' : *text);
        text += escape ? 2 : 0;
    }
    /* curl sends a token's file with its final newline. */
    len -= len > 0 && plain[len - 1] == '\n';
    json_t *value = text_has_control(plain, len) ? NULL : json_stringn(plain, len);
    free_wiped(plain);
    return value;
}

static int add_form(json_t *parameters, const char *text, size_t len)
{
    const char *end = text + len;
    for (size_t count = 0; text < end; count++) {
        const char *next = memchr(text, '&', (size_t)(end - text));
        next = next ? next : end;
        const char *equals = memchr(text, '=', (size_t)(next - text));
        json_auto_t *name = decode(text, equals ? equals : next);
        if (!name || count == PARAMETERS_MOST ||
            json_array_append_new(json_list_made(parameters, json_string_value(name)),
                                  decode(equals ? equals + 1 : next, next)) < 0)
            return -1;
        text = next + (next < end);
    }
    return 0;
}

static bool has_type(const struct request *request, const char *type)
{
    const char *given = http_head_get(&request->head, "Content-Type");
    size_t len = strlen(type);
    return http_head_count(&request->head, "Content-Type") == 1 && strncasecmp(given, type, len) == 0 &&
           strchr("; ", given[len]);
}

static int reject(struct request *request, enum http_status status, const char *text)
{
    request_reject(request, status, text);
    return -1;
}

int request_read_parameters(struct request *request, const char *body, size_t len)
{
    const char *query = strchr(request->head.target, '?');
    bool form = len > 0 && has_type(request, "application/x-www-form-urlencoded");
    if (query && add_form(request->parameters, query + 1, strlen(query + 1)) < 0)
        return reject(request, HTTP_STATUS_BAD_REQUEST,
                      "the query must be well-formed UTF-8 text, of at most 64 parameters");
    /* Proxies write URLs into their logs. */
    if (json_object_get(request->parameters, "subject_token") ||
        json_object_get(request->parameters, "token"))
        return reject(request, HTTP_STATUS_BAD_REQUEST, "a token belongs in the body, and never in the URL");
    if (form && add_form(request->parameters, body, len) < 0)
        return reject(request, HTTP_STATUS_BAD_REQUEST,
                      "the form must be well-formed UTF-8 text, of at most 64 parameters");
    if (form || len == 0)
        return 0;
    if (!has_type(request, "application/json"))
        return reject(request, HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE,
                      "send the body as application/x-www-form-urlencoded");
    request->body = json_parse_object(body, len);
    return request->body ? 0 : reject(request, HTTP_STATUS_BAD_REQUEST, "the body is not a JSON object");
}

const char *request_parameter(const struct request *request, const char *name)
{
    const json_t *values = json_object_get(request->parameters, name);
    const char *value = json_array_size(values) == 1 ? json_string_value(json_array_get(values, 0)) : NULL;
    return value && value[0] ? value : NULL;
}

const char *request_bearer(const struct request *request)
{
    const char *value = http_head_get(&request->head, "Authorization");
    if (http_head_count(&request->head, "Authorization") != 1 ||
        strncasecmp(value, "Bearer ", strlen("Bearer ")) != 0)
        return NULL;
    value += strlen("Bearer ");
    return value + strspn(value, " ");
}
