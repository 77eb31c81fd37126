# shellcheck shell=bash
# The newest git and gh, beside the distribution's older ones.
. scripts/tool.sh

conda_environment git-clients git=2.56.0 gh=2.102.0
