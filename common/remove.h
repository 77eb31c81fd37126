/* Deleting a tree that a sandbox made. */
#pragma once

/* Follows no link, and copes with any depth and any modes. What is absent is no failure. -1 with errno. */
int remove_tree(int dir, const char *name);
