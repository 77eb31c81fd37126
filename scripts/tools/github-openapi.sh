# shellcheck shell=bash
# GitHub's description of the operations that the stand-in forge serves.
. scripts/tool.sh

npm_files octokit-openapi @octokit/openapi@24.0.0 generated/api.github.com.json
PYTHONPATH=tests "$PYTHON" -B -m standins.cut_openapi \
    "$STINT_TEST_TOOLS/octokit-openapi/generated/api.github.com.json" "$STINT_TEST_TOOLS/github-openapi.json"
