# A stuck rollout is diagnosed from the pods' state, once you approve.
probe: kubectl rollout status deployment/web --timeout=2m
every: 10m
rule: 'service: exceeded its progress deadline|timed out waiting'
context: kubectl get pods --selector app=web
ask: true
