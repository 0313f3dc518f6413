apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: router }
  template:
    metadata:
      labels: { app.kubernetes.io/name: router }
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: router }
      containers:
        - name: torpor
          args: [serve, router]
          envFrom:
            - configMapRef: { name: settings }
          env:
            - { name: TORPOR_TLS_CERT, value: /etc/torpor/tls/tls.crt }
            - { name: TORPOR_TLS_KEY, value: /etc/torpor/tls/tls.key }
          ports:
            - { name: ingress, containerPort: 7402 }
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
  name: router
spec:
  selector: { app.kubernetes.io/name: router }
  ports:
    - { name: ingress, port: 7402, targetPort: ingress }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: router
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: router }
