// Runs when the job ends, however it ends, and gets the log off the runner.
"use strict";

const fs = require("node:fs");
const { input, run, step } = require("./runner");

function stint(...args) {
  return run(process.env.STATE_stint, args, { STINT_CONFIG: process.env.STATE_config });
}

function printLog() {
  fs.writeSync(1, "::group::stint's log\n");
  const printed = stint("log", "--json");
  fs.writeSync(1, "::endgroup::\n");
  return printed;
}

step(() => {
  if (!process.env.STATE_config) return;
  const forwards = input("log-url") || /^audit:[^]*\bforward\b/m.test(input("policy"));
  if (forwards && stint("log", "forward")) return;
  if (!printLog()) throw new Error("stint's log could not be read; see the lines above");
  if (forwards) throw new Error("stint's log could not be delivered, so it is printed above; check the collector");
});
