// What both steps need of the runner's protocol.
"use strict";

const { spawnSync } = require("node:child_process");
const crypto = require("node:crypto");
const fs = require("node:fs");

function input(name) {
  return (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();
}

// Adds a line to one of the runner's files, such as GITHUB_ENV.
function append(file, line) {
  if (/[\r\n]/.test(line)) throw new Error("a path has a line break in it; correct the action's inputs");
  fs.appendFileSync(process.env[file], `${line}\n`);
}

// Whether the program succeeded. Its output may quote a sandbox, so the runner is told to obey none of it.
function run(program, args, env = {}) {
  const marker = crypto.randomUUID();
  fs.writeSync(1, `::stop-commands::${marker}\n`);
  const done = spawnSync(program, args, { stdio: ["ignore", 1, 1], env: { ...process.env, ...env } });
  fs.writeSync(1, `${done.error ? done.error.message : ""}\n::${marker}::\n`);
  return done.status === 0;
}

function step(work) {
  try {
    work();
  } catch (error) {
    fs.writeSync(1, `::error::${error.message.replace(/[%\r\n]/g, encodeURIComponent)}\n`);
    process.exitCode = 1;
  }
}

module.exports = { append, input, run, step };
