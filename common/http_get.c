#include "common/http_get.h"

#include "common/io.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

/* In place. %00 stays as it is, so that it cannot cut the text short. */
static char *percent_decoded(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        int escaped = from[0] == '%' ? text_hex_byte(from + 1) : -1;
        *to++ = (char)(escaped > 0 ? escaped : *from);
        from += escaped > 0 ? 2 : 0;
    }
    *to = '\0';
    return text;
}

int http_get_read(int fd, struct http_get *request)
{
    char *end = NULL;
    while (!(end = strstr(buf_text(&request->head), "\r\n\r\n")))
        if (read_some(fd, &request->head) <= 0)
            return -1;
    end[2] = '\0';

    char *headers = request->head.data;
    char *line = strsep(&headers, "\r");
    const char *method = strsep(&line, " ");
    char *target = strsep(&line, " ");
    if (!text_equal(method, "GET") || !line || !text_after(line, "HTTP/1."))
        return -1;
    request->path = percent_decoded(strsep(&target, "?"));
    request->query = target ? target : "";
    request->headers = headers;
    return 0;
}

char *http_get_header(const struct http_get *request, const char *name)
{
    AUTO_FREE char *start = xasprintf("\n%s:", name);
    const char *value = strcasestr(request->headers, start);
    if (!value)
        return NULL;
    value += strlen(start);
    value += strspn(value, " \t");
    return xstrndup(value, strcspn(value, "\r\n"));
}

char *http_get_parameter(const struct http_get *request, const char *name)
{
    AUTO_FREE char *query = xstrdup(request->query);
    for (char *rest = query, *value = NULL; (value = strsep(&rest, "&"));)
        if (text_equal(strsep(&value, "="), name) && value)
            return xstrdup(percent_decoded(value));
    return NULL;
}
