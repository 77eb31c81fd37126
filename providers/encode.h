/* The encodings of requests. These append; a result that does not fit marks the buffer full. */
#pragma once

#include "common/buf.h"
#include "common/json.h"

#define FORM_TYPE "Content-Type: application/x-www-form-urlencoded"
#define REQUEST_BODY_MAX (128 * KIB)

/* NAME=VALUE, after "&" unless it is the first. Nothing for NULL. */
void form_add(struct buf *form, const char *name, const char *value);
/* Encodes all but A-Za-z0-9-._~. */
void percent_add(struct buf *out, const char *text);
/* On one line, in ASCII, with no newline. */
void compact_json_add(struct buf *out, const json_t *value);
void base64_add(struct buf *out, const void *bytes, size_t len);
void base64url_add(struct buf *out, const void *bytes, size_t len);
/* -1 unless the text is padded base64. */
int base64_decode(const char *text, struct buf *bytes);
