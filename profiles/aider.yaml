version: 1
commands: [aider]
include: [npm, pypi, cargo, go]
env: [AIDER_ANALYTICS, AIDER_DARK_MODE, AIDER_EDITOR_MODEL, AIDER_MODEL, AIDER_WEAK_MODEL]
# It has no hosts of its own: each key that is set opens its provider's.
keys:
  - {env: ANTHROPIC_API_KEY, host: api.anthropic.com, header: x-api-key, url_env: ANTHROPIC_API_BASE}
  - {env: OPENAI_API_KEY, host: api.openai.com, header: authorization, prefix: "Bearer ", url_env: OPENAI_API_BASE}
  - {env: GEMINI_API_KEY, host: generativelanguage.googleapis.com, header: x-goog-api-key}
  - {env: DEEPSEEK_API_KEY, host: api.deepseek.com, header: authorization, prefix: "Bearer "}
  - {env: OPENROUTER_API_KEY, host: openrouter.ai, header: authorization, prefix: "Bearer "}
without_key: "aider cannot read its keys from .env or .aider.conf.yml inside; export its provider's key before you start stint"
settings:
  - path: .aider.conf.yml
    keep: [analytics-disable, architect, "attribute-*", "auto-*", cache-prompts, check-update, "*-mode", dirty-commits,
           edit-format, "*model", lint-cmd, map-tokens, pretty, read, reasoning-effort, stream, test-cmd, vim]
