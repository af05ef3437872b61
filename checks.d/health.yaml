# A restart comes before any model. If it does not help, the agent reads the log and says why.
probe: curl -fsS --max-time 5 "${HEALTH_URL:-http://127.0.0.1:8080/health}"
every: 1m
remedy:
  - run: docker compose restart web
    kind: service
    wait: 10s
context: docker compose logs --tail 40 web
