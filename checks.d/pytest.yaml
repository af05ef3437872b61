# A run that collected nothing, or skipped everything, is not a pass.
probe: pytest -q
every: 30m
if_changed: true
expect: '\d+ passed'
