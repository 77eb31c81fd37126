version: 1
commands: [npm, npx, pnpm, pnpx, yarn, bun, corepack]
registry: npm   # Also the registries that the user's own settings name.
read_only_hosts: [registry.npmjs.org, registry.yarnpkg.com]
also_post: ["*/-/npm/v1/security/advisories/bulk", "*/-/npm/v1/security/audits", "*/-/npm/v1/security/audits/quick"]
