name: Set up stint
description: Installs stint, points it at your token service, and delivers its log before the job ends.

inputs:
  service:
    description: The URL of your token service. Without it, runs are sandboxed and logged, and borrow nothing.
  log-url:
    description: An HTTPS collector for the log. Without it, the log is printed in the job's own.
  log-token:
    description: A bearer token for the collector.
  policy:
    description: Further sections of the policy, in YAML. Each takes the place of the one that this action writes.
  install:
    description: false to use the stint that the runner already has in `prefix`.
    default: "true"
  prefix:
    description: Where stint is installed.
    default: /usr/local
  load-apparmor-profile:
    description: >-
      yes or no: whether to load the AppArmor profile that Ubuntu 24.04 needs before stint can make a sandbox.
      By default, yes on GitHub's own runners, which are thrown away, and no on yours.

runs:
  using: node24
  main: main.js
  post: post.js
  post-if: always()
