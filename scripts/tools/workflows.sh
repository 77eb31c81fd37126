# shellcheck shell=bash
# The checker of GitHub's workflow files.
. scripts/tool.sh

conda_environment actionlint actionlint=1.7
