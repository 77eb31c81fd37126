/*
 * The keys of checkpoints. This folder of the state folder holds own-1.pem, which signs unless audit.key
 * names another, and ID.pub for each key that has signed here.
 */
#pragma once

#include "common/digest.h"
#include "common/error.h"
#include "common/json.h"

#include <openssl/evp.h>

#define LOG_KEYS_FOLDER "log-keys"

/* The key that the policy's `audit` section signs with. It may block, as secret_read does. */
EVP_PKEY *log_key_open(const json_t *settings, struct error *error);
/* The SHA-256 of the public key's DER. */
struct digest log_key_id(EVP_PKEY *key);
/* Appends the public key as PEM. */
int log_key_public(EVP_PKEY *key, struct buf *pem);
/* The public key in a PEM file. */
EVP_PKEY *log_key_read_public(const char *path, struct error *error);
/* The public key with this id, if it has signed here. */
EVP_PKEY *log_key_known(const char *id);

void log_key_close(EVP_PKEY **key);
#define AUTO_LOG_KEY CLEANUP(log_key_close)
