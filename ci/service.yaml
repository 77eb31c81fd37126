# The token service's policy for the two example jobs. Any job may read its own repository. Only a job of a
# protected ref may write to it, and only when nobody from outside has started that job.
version: 1

providers:
  github: {type: github-app, app_id: 12345, key: "file:/etc/stint/app.pem"}
  gitlab: {type: gitlab, token: "file:/etc/stint/gitlab-token"}

grants:
  - provider: github
    who:
      issuer: https://token.actions.githubusercontent.com
      claims:
        repository_owner_id: "65" # Unlike a name, it cannot pass to somebody else.
        ref_protected: "true"
        # pull_request_target, issue_comment and workflow_run also run on the default branch.
        event_name: [push, schedule, workflow_dispatch]
    repos: ["${claims.repository}"]
    permissions: {contents: write, pull_requests: write}
    push: ["refs/heads/agent/*"]
    otherwise: deny
  - provider: github
    who:
      issuer: https://token.actions.githubusercontent.com
      claims: {repository_owner_id: "65"}
    repos: ["${claims.repository}"]
    permissions: {contents: read}

  - provider: gitlab
    who:
      issuer: https://gitlab.com
      claims:
        namespace_id: "72"
        ref_protected: "true"
        pipeline_source: [push, schedule, web]
    repos: ["${claims.project_path}"]
    permissions: {contents: write, pull_requests: write}
    push: ["refs/heads/agent/*"]
    otherwise: deny
  - provider: gitlab
    who:
      issuer: https://gitlab.com
      claims: {namespace_id: "72"}
    repos: ["${claims.project_path}"]
    permissions: {contents: read}

service:
  listen: 0.0.0.0:8443
  domain: sts.example.com
  tls: {cert: /etc/stint/tls.crt, key: "file:/etc/stint/tls.key"}
  issuers:
    - https://token.actions.githubusercontent.com
    - https://gitlab.com
