# shellcheck shell=bash
# The real coding agents, from their makers' packages.
. scripts/tool.sh

npm_package claude @anthropic-ai/claude-code@2.1.358
npm_package codex @openai/codex@0.177.3
npm_package gemini @google/gemini-cli@0.72.0
