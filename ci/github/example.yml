# A workflow that lets a script update dependencies and push a branch. The script never holds a token.
name: Update dependencies

on:
  schedule:
    - cron: "0 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

jobs:
  update:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # In your workflow: OWNER/stint/ci/github@COMMIT, for the repository where you keep stint.
      - uses: ./ci/github
        with:
          service: https://sts.example.com
          log-url: https://logs.example.com/stint
          log-token: ${{ secrets.STINT_LOG_TOKEN }}
      - run: |
          stint run -- ./update.sh
          stint run -- git push origin "HEAD:refs/heads/agent/update-$GITHUB_RUN_ID"
