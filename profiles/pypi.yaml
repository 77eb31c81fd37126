version: 1
commands: [pip, pip3, pipx, poetry, uv, uvx]
registry: pypi   # Also the indexes that the user's own settings name.
read_only_hosts: [pypi.org, files.pythonhosted.org]
