# A rising queue is one failure, however the number changes. While the service is down, it wakes nobody.
probe: redis-cli llen jobs
every: 5m
max_value: 1000
after: health
