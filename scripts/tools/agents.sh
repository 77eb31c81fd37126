# shellcheck shell=bash
# The real coding agents, from their makers' packages.
. scripts/tool.sh

npm_package claude @anthropic-ai/claude-code@2.1.358
npm_package codex @openai/codex@0.177.3
npm_package gemini @google/gemini-cli@0.72.0

# Claude Code's install script, which is not run, would put this machine's build in place.
packages=$STINT_TEST_TOOLS/claude/node_modules/@anthropic-ai
build=$packages/claude-code-linux-$(node -p process.arch)/claude
[[ $build -ef $packages/claude-code/bin/claude.exe ]] || ln -f "$build" "$packages/claude-code/bin/claude.exe"
