version: 1
commands: [codex]
include: [npm, pypi, cargo, go]
hosts: [api.openai.com, auth.openai.com, chatgpt.com, ab.chatgpt.com]
nested: true   # It starts a sandbox of its own.
keys:
  - {env: CODEX_API_KEY, host: api.openai.com, header: authorization, prefix: "Bearer ", url_env: OPENAI_BASE_URL}
  - {env: OPENAI_API_KEY, host: api.openai.com, header: authorization, prefix: "Bearer ", url_env: OPENAI_BASE_URL}
folder: {path: .codex, env: CODEX_HOME}
login: .codex/auth.json
carry: [.codex/AGENTS.md, .codex/prompts, .codex/rules, .codex/skills, .agents/skills]
settings:
  - path: .codex/config.toml
    keep: [analytics.enabled, approval_policy, check_for_update_on_startup, developer_instructions, "features.*", feedback.enabled,
           file_opener, "history.*", model, model_provider, "model_reasoning_*", model_verbosity, "model_providers.*.base_url",
           "model_providers.*.env_key", "model_providers.*.name", "model_providers.*.wire_api", "model_providers.*.query_params",
           "notice.*", notify, openai_base_url, personality,
           profile, "profiles.*.approval_policy", "profiles.*.model", "profiles.*.model_provider",
           "profiles.*.model_reasoning_*", "profiles.*.sandbox_mode", "project_doc_*",
           "projects.*.trust_level", sandbox_mode, "sandbox_workspace_write.*", "tools.*", "tui.*", web_search]
    mcp: mcp_servers
hooks:   # In the system's layer, where a hook needs no review.
  /etc/codex/hooks.json: >-
    {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/run/stint/bin/stint hook", "timeout": 86400}]}]}}
