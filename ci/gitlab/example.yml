# A job that lets a script update dependencies and push a branch. The script never holds a token.
# Its runner has stint installed, and may make user namespaces. STINT_LOG_TOKEN is a masked variable.
update:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  id_tokens:
    STINT_ID_TOKEN:
      aud: sts.example.com
  variables:
    # Beside the checkout, since stint takes no policy that the command could change.
    STINT_CONFIG: $CI_BUILDS_DIR/stint-$CI_JOB_ID/config.yaml
  before_script:
    - mkdir -m 700 "$(dirname "$STINT_CONFIG")"
    - |
      cat >"$STINT_CONFIG" <<POLICY
      version: 1
      providers:
        gitlab: {type: remote, url: "https://sts.example.com", lends: gitlab, host: "$CI_SERVER_HOST"}
      grants:
        - {provider: gitlab, repos: ["*/*"], otherwise: deny}
      audit:
        path: log/audit.jsonl
        forward: [{type: https, url: "https://logs.example.com/stint", token: "env:STINT_LOG_TOKEN"}]
      POLICY
  script:
    - stint run -- ./update.sh
    - stint run -- git push origin "HEAD:refs/heads/agent/update-$CI_JOB_ID"
  # This runs after a failure too.
  after_script:
    - stint log forward || stint log --json
    - rm -r "$(dirname "$STINT_CONFIG")"
