version: 1
commands: [gemini]
include: [npm, pypi, cargo, go]
hosts: [aiplatform.googleapis.com, cloudcode-pa.googleapis.com, generativelanguage.googleapis.com, oauth2.googleapis.com,
        www.googleapis.com]
env: [GEMINI_MODEL, GEMINI_CLI_TRUST_WORKSPACE, GOOGLE_CLOUD_LOCATION, GOOGLE_CLOUD_PROJECT, GOOGLE_GENAI_USE_VERTEXAI]
set_env: {NO_BROWSER: "true"}   # Signing in takes a pasted code.
keys:
  - {env: GEMINI_API_KEY, host: generativelanguage.googleapis.com, header: x-goog-api-key, url_env: GOOGLE_GEMINI_BASE_URL}
  - {env: GOOGLE_API_KEY, host: aiplatform.googleapis.com, header: x-goog-api-key, url_env: GOOGLE_VERTEX_BASE_URL}
folder: {path: "", env: GEMINI_CLI_HOME}
login: .gemini/oauth_creds.json
carry: [.gemini/GEMINI.md, .gemini/commands, .gemini/policies, .gemini/skills, .agents/skills]
settings:
  - path: .gemini/settings.json
    keep: [context, general, hooks, mcp, model, output, privacy, security, telemetry, tools, ui]
    mcp: mcpServers
hooks:   # As an extension, since it takes system settings only from files that root owns.
  .gemini/extensions/stint/gemini-extension.json: '{"name": "stint", "version": "1.0.0"}'
  .gemini/extensions/stint/hooks/hooks.json: >-
    {"hooks": {"BeforeTool": [{"hooks": [{"name": "stint", "type": "command", "command": "/run/stint/bin/stint hook",
    "timeout": 86400000}]}]}}
