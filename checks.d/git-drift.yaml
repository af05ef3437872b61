# Tells you when this branch has fallen behind its upstream. No model is needed for that.
probe: git fetch --quiet && git rev-list --count 'HEAD..@{upstream}'
every: 0 9 * * 1-5
max_value: 20
agent: none
