version: 1
commands: [claude]
include: [npm, pypi, cargo, go]
hosts: [api.anthropic.com, claude.ai, claude.com, platform.claude.com]
nested: true   # It can start a sandbox of its own.
env:
  - ANTHROPIC_DEFAULT_HAIKU_MODEL
  - ANTHROPIC_DEFAULT_OPUS_MODEL
  - ANTHROPIC_DEFAULT_SONNET_MODEL
  - ANTHROPIC_SMALL_FAST_MODEL
  - BASH_DEFAULT_TIMEOUT_MS
  - BASH_MAX_TIMEOUT_MS
  - CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC
  - DISABLE_ERROR_REPORTING
  - DISABLE_TELEMETRY
  - MCP_TIMEOUT
set_env: {DISABLE_AUTOUPDATER: "1"}   # Its installation is read-only.
keys:
  - {env: ANTHROPIC_API_KEY, host: api.anthropic.com, header: x-api-key, url_env: ANTHROPIC_BASE_URL}
  - {env: ANTHROPIC_AUTH_TOKEN, host: api.anthropic.com, header: authorization, prefix: "Bearer ", url_env: ANTHROPIC_BASE_URL}
  - {env: CLAUDE_CODE_OAUTH_TOKEN, host: api.anthropic.com, header: authorization, prefix: "Bearer "}
folder: {path: .claude, env: CLAUDE_CONFIG_DIR}
login: .claude/.credentials.json
carry: [.claude/CLAUDE.md, .claude/agents, .claude/commands, .claude/hooks, .claude/output-styles, .claude/rules, .claude/skills,
        .claude/keybindings.json, .claude/statusline.sh, .claude/statusline-command.sh]
settings:
  - path: .claude/settings.json
    keep: [alwaysThinkingEnabled, attribution, cleanupPeriodDays, disableAllHooks, disabledMcpjsonServers, effortLevel,
           enableAllProjectMcpServers, enabledMcpjsonServers, env, hooks, includeCoAuthoredBy, language, model, outputStyle,
           permissions, sandbox, spinnerTipsEnabled, statusLine, theme]
  - path: .claude.json
    merge: true   # It also holds the agent's own state, which must last.
    keep: [editorMode, hasCompletedOnboarding, lastOnboardingVersion, theme]
    mcp: mcpServers
hooks:   # A hook that times out lets the call through, so it has all the time that an answer may take.
  /etc/claude-code/managed-settings.d/stint.json: >-
    {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/run/stint/bin/stint hook", "timeout": 86400}]}]}}
