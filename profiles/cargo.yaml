version: 1
commands: [cargo]
registry: cargo   # Also the registries that the user's own settings name.
read_only_hosts: [crates.io, index.crates.io, static.crates.io]
