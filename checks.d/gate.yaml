# gate watches itself: this fails if any check is not being ticked.
# Only an outside monitor can notice that this one has stopped too. Give it a `ping` for that.
probe: >-
  gate status --json | grep -oE '"state": "(overdue|untrusted|broken)"' | wc -l
every: 10m
max_value: 0
agent: none
