# Identical members behind one Service. Their state is in Kafka, so a pod may go at any time, and its disk with it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agentcol-cluster
spec:
  replicas: 3
  selector:
    matchLabels: {app: agentcol-cluster}
  template:
    metadata:
      labels: {app: agentcol-cluster}
    spec:
      securityContext:
        fsGroup: 10001
      containers:
        - name: agentcol
          image: agentcol  # built with the extra `kafka`
          args: [run, --config, /etc/agentcol/agentcol.yaml, --to, $(BACKEND_ENDPOINT)]
          env:
            - {name: AGENTCOL_DATA_DIR, value: /var/lib/agentcol/data}  # a folder of its own, for its owner alone
          envFrom:
            # AGENTCOL_PSEUDONYM_KEY, AGENTCOL_TOKEN, KAFKA_BROKERS, BACKEND_ENDPOINT, OTEL_EXPORTER_OTLP_HEADERS
            - secretRef: {name: agentcol-cluster}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: health, containerPort: 13133}
          # The health check answers 503 while Kafka is away, which no restart mends. So it decides only readiness.
          readinessProbe:
            httpGet: {path: /, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: health}
            periodSeconds: 15
            failureThreshold: 6
          resources:  # a member uses one core
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/agentcol, readOnly: true}
            - {name: queue, mountPath: /var/lib/agentcol}
      volumes:
        - name: config
          configMap: {name: agentcol-cluster}
        - name: queue
          emptyDir: {sizeLimit: 3Gi}  # two exporters, of at most 1 GiB each
---
apiVersion: v1
kind: Service
metadata:
  name: agentcol-cluster
spec:
  selector: {app: agentcol-cluster}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http, appProtocol: http}
