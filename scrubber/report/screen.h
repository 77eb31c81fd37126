/* A story on one screen. */
#pragma once

#include "scrubber/report/story.h"

void screen_print(const struct story *story);
