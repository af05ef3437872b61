# Ticks the checks in a repository's checks.d, with no disk: all that lasts is in PostgreSQL. First:
#   kubectl create secret generic gate --from-literal=GATE_DB=postgresql://... --from-literal=GATE_KEY=...
# Add the agent's key to the same secret. See docs/teams.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: gate
spec:
  schedule: "*/5 * * * *"  # Each check keeps its own schedule, and is at most this late.
  concurrencyPolicy: Allow  # The ledger hands out each slot once, so a long repair holds no probe back.
  startingDeadlineSeconds: 240
  jobTemplate:
    spec:
      backoffLimit: 0  # The next pod is the retry.
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
          containers:
            - name: gate
              image: registry.example.com/gate:0.1.0  # Yours, built from wrappers/Containerfile.
              args:
                - sh
                - -ec
                - |
                  mkdir -m 700 "$GATE_HOME"
                  printf '%s' "$AGENTS" > "$GATE_HOME/agents.yaml"
                  git clone --quiet --depth 50 "$REPOSITORY" "$HOME/project"
                  cd "$HOME/project"
                  gate add --no-daemon checks.d > /dev/null
                  exec gate tick
              env:
                - name: REPOSITORY
                  value: https://git.example.com/team/project.git
                - name: GATE_HOME
                  value: /home/gate/state
                - name: AGENTS
                  value: |
                    default:
                      runs_per_day: 10
                      cost_per_day: 10
              envFrom:
                - secretRef:
                    name: gate
              resources:
                requests: {cpu: 250m, memory: 512Mi}
                limits: {memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
