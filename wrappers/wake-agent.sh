#!/bin/sh
# The pre-check for a host that reads {"wakeAgent": ...} from the last line. It takes the arguments of `gate once`.
# It exits 0 whatever happens: some hosts wake their agent for a failed script, which no budget would limit.
gate precheck "$@" || echo '{"wakeAgent": false, "data": {"error": "gate failed. See its standard error."}}'
