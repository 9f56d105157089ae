# One problem, learned by a StatefulSet of shards. It needs Kubernetes 1.28 or later, and a Kafka cluster.
# Set the image, the brokers and the problem file, and then: kubectl apply -f deploy/kubernetes/
apiVersion: v1
kind: ConfigMap
metadata:
  name: stream-acq
data:
  problem.toml: |
    name = "roster"

    [variables]
    shift = { shape = [6, 7], values = ["off", "early", "late", "night"] }

    [[bias]]
    family = "count"
    over = ["rows", "columns"]
    relations = ["<=", ">="]

    [[bias]]
    family = "implication"
    pairs = "adjacent"
    relations = ["!="]

    [test]
    rule = "auto"
    error_rate = 0.01
---
apiVersion: v1
kind: Service
metadata:
  name: stream-acq
  labels: { app.kubernetes.io/name: stream-acq }
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a stalled shard is the one whose metrics matter
  selector: { app.kubernetes.io/name: stream-acq }
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stream-acq
  labels: { app.kubernetes.io/name: stream-acq }
spec:
  serviceName: stream-acq
  replicas: 2  # the N of STREAM_ACQ_SHARD; never autoscale it
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: stream-acq }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stream-acq }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # the links of a service of this name would be STREAM_ACQ_* variables
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: stream-acq
          image: stream-acq:0.1.0
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
            - { name: STREAM_ACQ_SHARD, value: "$(POD_INDEX)/2" }
            - { name: STREAM_ACQ_BOOTSTRAP, value: "kafka:9092" }
            - { name: STREAM_ACQ_PROBLEM, value: /etc/stream-acq/problem.toml }
            - name: NUMBA_NUM_THREADS  # otherwise one for each core of the node
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: problem, mountPath: /etc/stream-acq, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: problem
          configMap: { name: stream-acq }
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
