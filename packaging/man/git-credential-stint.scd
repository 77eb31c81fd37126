git-credential-stint(1)

# NAME

git-credential-stint - lends git short-lived tokens from stint's broker

# SYNOPSIS

*git-credential-stint* [--socket PATH] get|store|erase

# DESCRIPTION

git runs this as a credential helper; see *gitcredentials*(7). It asks *stint-broker*(1) for a token for the one
repository that git names, and stores nothing. For a host that the broker does not serve, git's next helper answers.
*stint-init-git*(1) sets git up. The program is linked statically, so that it can be mounted into any container.

# OPTIONS

*--socket PATH*
	The broker's socket. STINT_SOCKET also names it.

# EXAMPLES

git config --global credential.helper stint

git config --global credential.useHttpPath true
