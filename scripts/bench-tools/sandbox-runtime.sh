# shellcheck shell=bash
# The peer of the tunnel and memory benchmarks, from its makers' package, and a Node.js that is new enough for it.
. scripts/tool.sh

npm_package sandbox-runtime @anthropic-ai/sandbox-runtime@0.0.84
conda_environment node-22 nodejs=22
