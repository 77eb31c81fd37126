/*
 * What kinds share. The clouds' grants also get "opens": every host that they name. Those of
 * `registries` and `clusters` may get "variants" too; see broker/lender.h. One that lends something which
 * outlives its ttl gets "lasts": for how many seconds.
 */
#pragma once

#include "common/policy/kind.h"

#define ECR_LIFE_S 43200
#define VARIANT_REGISTRY "registry:"
#define VARIANT_CLUSTER "cluster:"

/* A host by its full name. */
extern const struct type type_service_host;
/* Names to {server, ca_data}. */
extern const struct type type_clusters;

/* The text as a string, if it has only these characters and is neither too short nor too long. */
json_t *text_if_made_of(const char *text, const char *characters, size_t least, size_t most);

/* Enters a setting that holds a reference of common/source_ref.h among the provider's "secrets". */
void cloud_note_source(const struct reader *reader, const struct node *node, json_t *settings,
                       const char *key);
/* Takes over `value`, and sets it unless the key is there. */
void cloud_default(json_t *object, const char *key, json_t *value);
/* Refuses `key` if it is there but empty: the cloud would read that as no limit. */
int cloud_refuse_empty(struct reader *reader, const struct node *node, const json_t *grant, const char *key);
/* Sets the grant's "opens". */
void cloud_list_hosts(json_t *grant);
/* A kind's check_secret, for a key that signs. */
int cloud_check_rsa_key(const struct buf *secret, struct error *error);
