
# ENVIRONMENT

*STINT_CONFIG*
	The policy, where *--config* does not name one.

*NO_COLOR*
	If it is not empty, nothing is coloured. Only a terminal ever gets colour.

# FILES

_~/.config/stint/config.yaml_
	Your policy. XDG_CONFIG_HOME moves it.

_/etc/stint/policy.yaml_
	The site's defaults and its ceiling.

_.stint.yaml_
	At the top of a workspace: what that project needs. It widens nothing before *stint trust*.

_~/.local/state/stint/audit.jsonl_
	The log. XDG_STATE_HOME moves it.

# EXIT STATUS

0 for success, 1 for a failure or a finding, and 2 for misuse. *stint run* exits as its command did, or with 125 for
a failure of its own.
