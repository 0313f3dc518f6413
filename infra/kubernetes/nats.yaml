apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  replicas: 3
  serviceName: nats
  # No server is ready before a second one runs.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: { app.kubernetes.io/name: nats }
  template:
    metadata:
      labels: { app.kubernetes.io/name: nats }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: nats }
      containers:
        - name: nats
          image: nats:2.10.27-alpine
          command: [nats-server, --config, /etc/nats/nats-cluster-tls.conf, --http_port, "8222"]
          env:
            - name: NATS_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NATS_PASSWORD
              valueFrom: { secretKeyRef: { name: nats, key: password } }
            - name: NATS_ROUTE_PASSWORD
              valueFrom: { secretKeyRef: { name: nats, key: route-password } }
            - name: NATS_ROUTES
              value: >-
                [nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats:6222,
                nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats:6222,
                nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats:6222]
            - { name: NATS_LISTEN, value: "0.0.0.0:4222" }
            - { name: NATS_CLUSTER_LISTEN, value: "0.0.0.0:6222" }
            - { name: NATS_STORE_DIR, value: /data }
            - { name: NATS_TLS_CERT, value: /etc/nats/tls.crt }
            - { name: NATS_TLS_KEY, value: /etc/nats/tls.key }
            - { name: NATS_TLS_CA, value: /etc/nats/ca.pem }
          ports:
            - { name: clients, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # This waits until its streams have caught up, so a rollout never takes down a second server too soon.
          startupProbe:
            httpGet: { port: monitor, path: /healthz }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: { port: monitor, path: "/healthz?js-server-only=true" }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { port: monitor, path: "/healthz?js-enabled-only=true" }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: configuration, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: configuration
          projected:
            sources:
              - configMap: { name: nats }
              - configMap: { name: authority }
              - secret: { name: nats-users }
              - secret: { name: nats-tls }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  # The servers must find each other to become ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: nats }
  ports:
    - { name: clients, port: 4222, targetPort: clients }
    - { name: routes, port: 6222, targetPort: routes }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: nats }
