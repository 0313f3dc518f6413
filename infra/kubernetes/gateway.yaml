apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/name: gateway }
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: gateway }
      containers:
        - name: torpor
          args: [serve, api-gateway]
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: databases }
            - secretRef: { name: store }
          env:
            - { name: TORPOR_TLS_CERT, value: /etc/torpor/tls/tls.crt }
            - { name: TORPOR_TLS_KEY, value: /etc/torpor/tls/tls.key }
          ports:
            - { name: grpc, containerPort: 7400 }
            - { name: https, containerPort: 7401 }
          readinessProbe: { httpGet: { scheme: HTTPS } }
          livenessProbe: { httpGet: { scheme: HTTPS } }
          # It takes no new calls after SIGTERM, so the Service must drop it first.
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          volumeMounts:
            - { name: tls, mountPath: /etc/torpor/tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: public-tls } }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app.kubernetes.io/name: gateway }
  ports:
    - { name: grpc, port: 7400, targetPort: grpc }
    - { name: https, port: 7401, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: gateway }
