/*
 * References that are more than the place of one secret. In their normal form, one that needs another ends
 * with it:
 *
 *   pkcs11:token=LABEL;object=LABEL?module-path=PATH&pin-source=SECRET   a key in a token, as in RFC 7512
 *   aws-kms:ARN?source=KEYS                                              a key in AWS KMS
 *   env, profile:NAME:FILE, command:WORDS                                KEYS: an AWS access key
 *   web-identity:SECRET, web-identity:oidc:PROVIDER                      a JWT that a cloud trusts
 */
#pragma once

#include "common/json.h"

#define AWS_ID_VARIABLE "AWS_ACCESS_KEY_ID"
#define AWS_SECRET_VARIABLE "AWS_SECRET_ACCESS_KEY"
#define AWS_TOKEN_VARIABLE "AWS_SESSION_TOKEN"

/* These give the normal form, or NULL. Relative paths start at `folder`. */
char *signing_ref_parse(const char *text, const char *folder);
char *aws_keys_ref_parse(const char *text, const char *folder);
char *web_identity_ref_parse(const char *text, const char *folder);

/* Whether the key never leaves its place, and can only be asked to sign. */
bool ref_only_signs(const char *reference);
/* The reference that this one ends with, or else itself. */
const char *ref_innermost(const char *reference);
/* The file that holds the secret of an innermost reference, or NULL. */
const char *ref_file(const char *reference);

/* {token, object, module}, or NULL if it is no pkcs11: reference. */
json_t *pkcs11_ref_parts(const char *reference);
/* {arn, region}, or NULL if it is no aws-kms: reference. */
json_t *kms_ref_parts(const char *reference);
