"""Shell commands that many tests run inside."""

COMMIT = "git commit -q --allow-empty -m change"
PUSH = "echo x >>file && git add file && git commit -qm change && git push -q origin HEAD:refs/heads/agent/x"


def credential_for(repo: str = "acme/api") -> str:
    """Prints the helper's answer for a repository on the stand-in forge."""
    return rf"printf 'protocol=https\nhost=forge.test\npath={repo}\n\n' | git-credential-stint get"
