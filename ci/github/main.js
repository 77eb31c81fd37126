// Installs stint from this checkout, and writes the job's policy where no sandbox can see it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { append, input, run, step } = require("./runner");

function install(prefix) {
  const hosted = process.env.RUNNER_ENVIRONMENT === "github-hosted";
  const consent = input("load-apparmor-profile") || (hosted ? "yes" : "no");
  const dev = path.join(__dirname, "..", "..", "dev");
  if (!run("bash", [dev, "install", "--prefix", prefix], { STINT_LOAD_APPARMOR: consent }))
    throw new Error("stint could not be installed; see the lines above");
}

function auditSection(folder) {
  const audit = { path: path.join(folder, "log", "audit.jsonl") };
  if (input("log-url")) audit.forward = [{ type: "https", url: input("log-url") }];
  if (input("log-token")) {
    if (!audit.forward) throw new Error("log-token has no effect without log-url; add that");
    const file = path.join(folder, "log-token");
    fs.writeFileSync(file, input("log-token"), { mode: 0o600 });
    audit.forward[0].token = `file:${file}`;
  }
  return audit;
}

// JSON is YAML, so no input can be more than the value that it is written as.
function policy(folder) {
  const sections = { version: 1, audit: auditSection(folder) };
  if (input("service")) {
    const host = new URL(process.env.GITHUB_SERVER_URL).host;
    sections.providers = { github: { type: "remote", url: input("service"), host } };
    sections.grants = [{ provider: "github", repos: ["*/*"], otherwise: "deny" }];
  }
  const own = input("policy");
  return Object.entries(sections)
    .filter(([name]) => !new RegExp(`^${name}:`, "m").test(own))
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}\n`)
    .join("")
    .concat(own, "\n");
}

step(() => {
  const prefix = path.resolve(input("prefix"));
  const stint = path.join(prefix, "bin", "stint");
  if (input("install") !== "false") install(prefix);
  if (!fs.existsSync(stint)) throw new Error(`${stint} is missing; set prefix, or remove "install: false"`);

  const folder = fs.mkdtempSync(path.join(process.env.RUNNER_TEMP, "stint-"));
  const config = path.join(folder, "config.yaml");
  fs.writeFileSync(config, policy(folder), { mode: 0o600 });
  if (!run(stint, ["log", "--config", config]))
    throw new Error("the policy is not valid; correct the action's inputs");
  append("GITHUB_PATH", path.dirname(stint));
  append("GITHUB_ENV", `STINT_CONFIG=${config}`);
  append("GITHUB_STATE", `stint=${stint}`);
  append("GITHUB_STATE", `config=${config}`);
});
