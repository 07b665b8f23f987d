apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # Running jobs finish first, and one may take 300 s.
      terminationGracePeriodSeconds: 330
      # Flows' code runs in this pod.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: flow-assembler
          args: [flow-assembler, worker, --queues, "run,save,warmup", --concurrency, "2"]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - {name: FLOW_ASSEMBLER_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: FLOW_ASSEMBLER_HTTP_HOST, value: "::"}
            - {name: FLOW_ASSEMBLER_HTTP_PORT, value: "9464"}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # The worker divides the memory limit among its children.
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "3", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: large-worker
spec:
  selector:
    matchLabels: {app: large-worker}
  template:
    metadata:
      labels: {app: large-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # Running jobs finish first, and one may take 300 s.
      terminationGracePeriodSeconds: 330
      # Flows' code runs in this pod.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: flow-assembler
          args: [flow-assembler, worker, --queues, "large", --concurrency, "2"]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - {name: FLOW_ASSEMBLER_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: FLOW_ASSEMBLER_HTTP_HOST, value: "::"}
            - {name: FLOW_ASSEMBLER_HTTP_PORT, value: "9464"}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # The worker divides the memory limit among its children.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
