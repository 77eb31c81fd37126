#include "common/secret_ref.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define NAME_MAX_LEN 128

bool is_variable_name(const char *text)
{
    return text_made_of(text, TEXT_ALNUM "_") && !strchr(TEXT_DIGITS, text[0]) &&
           strlen(text) <= NAME_MAX_LEN;
}

bool is_keyring_name(const char *text)
{
    return text_made_of(text, TEXT_ALNUM "-_.") && text[0] != '-' && strlen(text) <= NAME_MAX_LEN;
}

json_t *command_split(const char *text)
{
    json_auto_t *words = json_array();
    while (*(text += strspn(text, " \t"))) {
        AUTO_BUF struct buf word = BUF(strlen(text));
        char quote = '\0';
        for (; *text && (quote || !strchr(" \t", *text)); text++) {
            if (*text == quote)
                quote = '\0';
            else if (!quote && (*text == '\'' || *text == '"'))
                quote = *text;
            else if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\", text[1]))))
                buf_add_char(&word, *++text);
            else
                buf_add_char(&word, *text);
        }
        if (quote)
            return NULL;
        json_array_append_new(words, json_bytes(buf_text(&word)));
    }
    return json_array_size(words) > 0 ? TAKE(words) : NULL;
}

char *command_join(const json_t *words)
{
    AUTO_BUF struct buf line = BUF(SIZE_MAX / 4);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        AUTO_WIPED char *quoted = shell_quoted(word ? word : "");
        buf_printf(&line, "%s%s", i > 0 ? " " : "", quoted);
    }
    return xstrdup(buf_text(&line));
}

char *secret_ref_parse(const char *text, const char *folder)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        return NULL;
    const char *rest = colon + 1 + strspn(colon + 1, " ");
    if (text_after(text, "file:") && rest[0] && !strstr(rest, "-----")) {
        AUTO_FREE char *path = path_absolute(rest, folder);
        return xasprintf("file:%s", path);
    }
    json_auto_t *words = text_after(text, "command:") ? command_split(rest) : NULL;
    if (words || (text_after(text, "env:") && is_variable_name(rest)) ||
        (text_after(text, "keyring:") && is_keyring_name(rest)))
        return xasprintf("%.*s:%s", (int)(colon - text), text, rest);
    return NULL;
}

bool secret_ref_is_local(const char *reference)
{
    return text_after(reference, "file:") || text_after(reference, "env:");
}

int secret_read_local(const char *reference, struct buf *secret, struct error *error)
{
    const char *path = text_after(reference, "file:");
    if (path && read_file(AT_FDCWD, path, secret) < 0)
        return secret->full
                   ? fail(error, "its file is over %zu KiB; have it hold the secret alone", secret->max / KIB)
                   : fail(error, "cannot read its file: %s; correct the path or the file's mode",
                          strerror(errno));
    if (path)
        return 0;

    const char *name = text_after(reference, "env:");
    const char *value = name ? getenv(name) : NULL;
    if (!value || !value[0])
        return fail(error, "the variable that it names is not set; export it before you start stint");
    return buf_add_text(secret, value) < 0 ? fail(error, "its variable is larger than %zu bytes", secret->max)
                                           : 0;
}
