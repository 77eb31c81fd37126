# shellcheck shell=bash
# A real pnpm, and a real husky for it to install.
. scripts/tool.sh

npm_package pnpm pnpm@10.18.3 husky@9.1.7
