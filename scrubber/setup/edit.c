#include "scrubber/setup/edit.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A block brings the line end before it, so that it can follow a last line that has none. */
#define OPENING "\n# >>> stint init %s "
#define CLOSING "\n# <<< stint init %s\n"
#define SEAL "v1 %.8s"
#define MADE_FILE ", which made this file"

int edit_read(const char *path, struct buf *text, struct error *error)
{
    struct stat st;
    if (lstat(path, &st) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    return read_file(AT_FDCWD, path, text) < 0 ? fail_errno(error, "cannot read %s", path) : 1;
}

int edit_write(const char *path, const struct buf *text, struct error *error)
{
    AUTO_FREE char *real = path_resolved(path);
    AUTO_FREE char *parent = path_parent(real);
    struct stat st;
    bool exists = stat(real, &st) == 0;
    if (text->full)
        return fail(error, "%s would be too large", path);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, parent, 0755);
    mode_t mode = exists ? st.st_mode & 0777 : 0644;
    if (folder < 0 || (exists && access(real, W_OK) < 0) ||
        replace_file(folder, path_name(real), mode, buf_text(text), text->len) < 0 ||
        (exists && chmod(real, mode) < 0))
        return fail_errno(error, "cannot write %s", path);
    return 0;
}

int edit_remove(const char *path, struct error *error)
{
    return unlink(path) < 0 ? fail_errno(error, "cannot remove %s", path) : 0;
}

/* Copies all but the block. -1 if that is not as it was written. */
static int copy_without_block(const struct buf *text, const char *owner, struct buf *rest, bool *made_file)
{
    AUTO_FREE char *opening = xasprintf(OPENING, owner);
    AUTO_FREE char *closing = xasprintf(CLOSING, owner);
    const char *start = strstr(buf_text(text), opening);
    if (!start)
        return buf_add(rest, buf_text(text), text->len);

    const char *body = strchr(start + 1, '\n');
    const char *end = body ? strstr(body, closing) : NULL;
    if (!end)
        return -1;
    AUTO_FREE char *seal = xasprintf(SEAL, digest_of(body + 1, (size_t)(end - body)).hex);
    const char *remark = text_after(start + strlen(opening), seal);
    if (!remark)
        return -1;
    *made_file = text_after(remark, MADE_FILE);
    const char *after = end + strlen(closing);
    buf_add(rest, text->data, (size_t)(start - text->data));
    if (after[0] && start > text->data && start[-1] != '\n')
        buf_add_char(rest, '\n');
    return buf_add(rest, after, text->len - (size_t)(after - text->data));
}

int edit_block(const char *path, const char *owner, const char *body, struct error *error)
{
    AUTO_BUF struct buf before = BUF(EDIT_FILE_MAX);
    AUTO_BUF struct buf after = BUF(EDIT_FILE_MAX);
    int exists = edit_read(path, &before, error);
    bool made_file = exists == 0;
    if (exists < 0)
        return -1;
    if (copy_without_block(&before, owner, &after, &made_file) < 0)
        return fail(
            error,
            "the lines that `stint init %s` added to %s have been edited since; remove them yourself, "
            "from \"# >>> stint\" to \"# <<< stint\"",
            owner, path);
    if (body)
        buf_printf(&after, OPENING SEAL "%s; --undo removes these lines\n%.*s" CLOSING, owner,
                   digest_of_text(body).hex, made_file ? MADE_FILE : "", (int)strlen(body) - 1, body, owner);
    if (before.len == after.len && memcmp(buf_text(&before), buf_text(&after), after.len) == 0)
        return 0;
    if ((after.len == 0 && made_file ? edit_remove(path, error) : edit_write(path, &after, error)) < 0)
        return -1;
    command_print("%s %s", body ? "changed" : "restored", path);
    return 1;
}
