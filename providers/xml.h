/* Replies in XML. */
#pragma once

#include "common/json.h"

/*
 * The text of each element that has no children, under "PARENT.NAME". NULL for a document that is malformed,
 * deep or large, has a DOCTYPE, or has such a key twice.
 */
json_t *xml_leaves(const struct buf *document);
