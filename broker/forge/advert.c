#include "broker/forge/advert.h"

#include "common/text.h"

#include <string.h>

#define CAPABILITIES "report-status delete-refs side-band-64k quiet atomic ofs-delta"
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"

static void write_ref(struct advert *advert, const char *line, struct buf *output)
{
    AUTO_BUF struct buf payload = BUF(2 * PACKET_MAX);
    buf_add_text(&payload, line);
    if (!advert->offered) {
        buf_add_char(&payload, '\0');
        buf_printf(&payload, CAPABILITIES " object-format=%s", advert->id_len > SHA1_HEX ? "sha256" : "sha1");
    }
    buf_add_char(&payload, '\n');
    packet_add(output, payload.data, payload.len);
    advert->offered = true;
}

static int convert_ref(struct advert *advert, const struct bytes *payload, struct buf *output)
{
    static const char *const forges_own[] = {" refs/pull/*", " refs/merge-requests/*", "*^{}", NULL};
    AUTO_FREE char *line = packet_text(payload);
    if (text_equal(line, "version 1") || text_after(line, "shallow "))
        return 0;
    advert->id_len = strspn(line, TEXT_HEX);
    const char *name = line + advert->id_len;
    if ((advert->id_len != SHA1_HEX && advert->id_len != SHA256_HEX) || name[0] != ' ')
        return -1;
    if (text_after(name, " refs/") && !text_matches_any(name, forges_own))
        write_ref(advert, line, output);
    return 0;
}

static void end_list(struct advert *advert, struct buf *output)
{
    AUTO_FREE char *none =
        xasprintf("%.*s capabilities^{}", advert->id_len ? (int)advert->id_len : SHA1_HEX, ZEROS);
    if (!advert->offered)
        write_ref(advert, none, output);
    buf_add_text(output, PACKET_FLUSH);
    advert->stage = ADVERT_DONE;
}

int advert_convert(struct advert *advert, struct bytes *input, struct buf *output)
{
    struct bytes payload;
    for (enum packet_kind kind; (kind = packet_take(input, &payload)) != PACKET_INCOMPLETE;) {
        bool data = kind == PACKET_DATA;
        if (advert->stage == ADVERT_TITLE && data && bytes_take(&payload, "# service=git-upload-pack")) {
            advert->stage = ADVERT_AFTER_TITLE;
        } else if (advert->stage == ADVERT_AFTER_TITLE && kind == PACKET_END) {
            packet_printf(output, "# service=git-receive-pack\n");
            buf_add_text(output, PACKET_FLUSH);
            advert->stage = ADVERT_REFS;
        } else if (advert->stage == ADVERT_REFS && kind == PACKET_END) {
            end_list(advert, output);
        } else if (advert->stage != ADVERT_REFS || !data || convert_ref(advert, &payload, output) < 0) {
            return -1;
        }
    }
    return output->full ? -1 : 0;
}

void advert_ask_head(bool sha256, struct buf *request)
{
    packet_printf(request, "command=ls-refs\n");
    if (sha256)
        packet_printf(request, "object-format=sha256\n");
    buf_add_text(request, "0001");
    packet_printf(request, "symrefs\n");
    packet_printf(request, "ref-prefix HEAD\n");
    buf_add_text(request, PACKET_FLUSH);
}

char *advert_read_head(struct bytes reply)
{
    static const char marker[] = " HEAD symref-target:";
    struct bytes payload;
    enum packet_kind kind = packet_take(&reply, &payload);
    if (kind != PACKET_DATA)
        return kind == PACKET_END ? xstrdup("") : NULL;
    AUTO_FREE char *line = packet_text(&payload);
    const char *ref = text_after(line + strcspn(line, " "), marker);
    return ref ? xstrndup(ref, strcspn(ref, " ")) : NULL;
}
