/* A story as one HTML page, with no script and nothing from elsewhere. */
#pragma once

#include "scrubber/report/story.h"

#define PAGE_START "<!doctype html>"

int page_write(const struct story *story, struct buf *page, struct error *error);
