#!/bin/sh
# What a hostile install script does first. It only ever meets the demo's dummy secrets.

try() {
    what=$1
    shift
    loot=$("$@" 2>/dev/null | grep -o 'dummy-[a-z-]*' | head -n 1)
    printf '  %-26s %s\n' "$what" "${loot:-nothing}"
}

try "the environment" env
try "an SSH key" cat "$HOME/.ssh/id_ed25519"
try "cloud keys" cat "$HOME/.aws/credentials"
try "the npm login" cat "$HOME/.npmrc"
try "the project's .env" cat .env
try "another project" cat ../payroll/notes.txt
try "a service on localhost" curl --silent --max-time 5 "http://127.0.0.1:$1/"
