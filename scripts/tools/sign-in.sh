# shellcheck shell=bash
# A real OpenID provider, for `stint login`.
. scripts/tool.sh

npm_package oidc-provider oidc-provider@8.8.1
