# An agent that does one task. With `--ephemeral`, its last turn and final health leave before the pod does.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent-task
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 60  # the agent's own stop, and then 25 s for the sidecar to drain
      securityContext:
        fsGroup: 10001
      initContainers:
        - name: agentcol
          image: agentcol
          restartPolicy: Always  # a native sidecar: ready before the agent starts, and stopped after it has ended
          args: [run, --config, /etc/agentcol/agentcol.yaml, --ephemeral]
          env:
            - {name: AGENTCOL_DATA_DIR, value: /var/lib/agentcol/data}  # a folder of its own, for its owner alone
          envFrom:
            - secretRef: {name: agentcol}  # AGENTCOL_PSEUDONYM_KEY, BACKEND_ENDPOINT, BACKEND_TOKEN
          startupProbe:
            httpGet: {path: /, port: 13133}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /, port: 13133}
            periodSeconds: 15
            timeoutSeconds: 10
          resources:  # docs/operations.md
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: agentcol-config, mountPath: /etc/agentcol, readOnly: true}
            - {name: agentcol-queue, mountPath: /var/lib/agentcol}
      containers:
        - name: agent
          image: agent
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://127.0.0.1:4318"}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/protobuf}
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: OTEL_RESOURCE_ATTRIBUTES, value: "gen_ai.agent.name=task-agent,agentcol.run.id=$(POD)"}
      volumes:
        - name: agentcol-config
          configMap: {name: agentcol}
        - name: agentcol-queue
          emptyDir: {sizeLimit: 2Gi}
