# What the gateway knows of git's protocol and of forges' APIs. Nothing here does I/O.
forge_sources = files()
