#include "common/pem.h"

#include "common/text.h"

#include <string.h>

#define COLUMNS 64
#define USE_PEM "use an RSA key as PEM, such as the .pem file that GitHub made for the App"
#define BEGIN "-----BEGIN "

/* The object identifier of rsaEncryption, in base64 at the place where a PKCS#8 key has it. */
#define PKCS8_RSA "BgkqhkiG9w0BAQEF"
#define PKCS8_RSA_OFFSET 12

static const char *objection(const char *label)
{
    if (text_after(label, "OPENSSH PRIVATE KEY-----"))
        return "it is an OpenSSH key; " USE_PEM;
    if (text_after(label, "ENCRYPTED PRIVATE KEY-----") || strstr(label, "Proc-Type: 4,ENCRYPTED"))
        return "the key is encrypted; decrypt it with `openssl pkey`, and keep it safe with `stint key "
               "import`";
    if (text_after(label, "EC ") || text_after(label, "DSA "))
        return "it is not an RSA key; " USE_PEM;
    if (!text_after(label, "RSA PRIVATE KEY-----") && !text_after(label, "PRIVATE KEY-----"))
        return "it is a public key, a certificate or the like; use the private key";
    return NULL;
}

static int collect_base64(const char *at, const char *end, struct buf *body)
{
    for (; at < end; at++) {
        if (at[0] == '\\') {
            at += strspn(at, "\\");
            if (at[0] == '/')
                buf_add_char(body, '/');
            else if (at[0] != 'n' && at[0] != 'r')
                return -1;
        } else if (strchr(TEXT_ALNUM "+/=", *at)) {
            buf_add_char(body, *at);
        } else if (!strchr(" \t\r\n", *at)) {
            return -1;
        }
    }
    return body->full || body->len < COLUMNS || body->len % 4 != 0 ? -1 : 0;
}

int pem_tidy_rsa_key(const struct buf *stored, struct buf *pem, struct error *error)
{
    /* Dropping NULs reads UTF-16 as well, since PEM is ASCII. */
    AUTO_BUF struct buf text = BUF(stored->len);
    for (size_t i = 0; i < stored->len; i++)
        if (stored->data[i] != '\0')
            buf_add_char(&text, stored->data[i]);

    const char *label = strstr(buf_text(&text), BEGIN);
    if (!label && (strstr(buf_text(&text), "\u2013BEGIN ") || strstr(buf_text(&text), "\u2014BEGIN ")))
        return fail(error, "an editor has turned its hyphens into dashes; store it again from the .pem file");
    if (!label)
        return fail(error, "it holds no PEM key (a line \"" BEGIN "...\"); " USE_PEM);
    label += strlen(BEGIN);
    if (objection(label))
        return fail(error, "%s", objection(label));

    const char *name = label[0] == 'R' ? "RSA PRIVATE KEY" : "PRIVATE KEY";
    const char *end = strstr(label + strlen(name) + strlen("-----"), "-----END ");
    AUTO_BUF struct buf body = BUF(stored->len);
    if (!end || collect_base64(label + strlen(name) + strlen("-----"), end, &body) < 0)
        return fail(error, "the key is cut off or damaged; store it again from the .pem file");
    if (label[0] != 'R' && !text_after(body.data + PKCS8_RSA_OFFSET, PKCS8_RSA))
        return fail(error, "%s", objection("EC "));

    buf_printf(pem, BEGIN "%s-----\n", name);
    for (size_t i = 0; i < body.len; i += COLUMNS)
        buf_printf(pem, "%.*s\n", COLUMNS, body.data + i);
    return buf_printf(pem, "-----END %s-----\n", name) < 0 ? fail(error, "the key is too large") : 0;
}
