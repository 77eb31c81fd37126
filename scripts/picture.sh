#!/usr/bin/env bash
# Remakes docs/report.png, from a dummy run.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

. scripts/common.sh
. scripts/deps.sh
. scripts/apparmor.sh
. scripts/build.sh
. scripts/stage.sh

install_packages scripts/packages/{build,demo,browser,forge-clients}.txt
build build
stage build
in_stage_as_user "$PYTHON" -m demo.picture user/report.png
install -m 644 "$STAGE/user/report.png" docs/report.png
say "wrote docs/report.png"
