#!/bin/sh
# For loop-task, or any scheduler that runs a command and shows its exit status.
#
#   loop-task new 30m -- /path/to/agent-on-failure.sh npm test
#   loop-task new 30m -- /path/to/agent-on-failure.sh --max-runs 2 -- npm test
case ${1--} in
    -*) exec gate once "$@" ;;
    *) exec gate once -- "$@" ;;
esac
