/*
 * The keeper: a process beside each sandbox that carries git's state across, keeps masks in place, and
 * disarms what is planted. It has a session of its own, so Ctrl-Z does not stop it, and it outlives a killed
 * stint for one last pass.
 */
#pragma once

#include "scrubber/plan/plan.h"

/* Before the sandbox is made. Returns a socket to the keeper, which becomes readable only if that dies. */
int keeper_prepare(const struct plan *plan, int *its_end, struct error *error);
/* Closes `its_end`. `lent` is as in struct sandbox. */
int keeper_start(struct plan *plan, int *its_end, int lent, struct error *error);

/* In the sandbox, once the keeper's private folders are mounted below `root`: has it fill them. */
int keeper_show_root(int keeper, int root, struct error *error);
/* In the sandbox, once its tree is built: gives the keeper its way in. */
int keeper_introduce(int keeper, struct error *error);
/* In the sandbox: waits until the private folders are filled, and everything is watched. */
int keeper_await(int keeper, struct error *error);

/* Once the sandbox is dead: waits for the last pass. -1 if the guard had failed, which has been said. Adds to
 * `dropped`. */
int keeper_end(struct plan *plan, int keeper, size_t *dropped);
