# A pod takes only the connections that one of these allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring
spec:
  podSelector: {}
  ingress:
    # The operations pages need no token, and name every tenant's templates.
    - ports: [{ port: operations }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [gateway, router] }
  ingress:
    - ports: [{ port: 7400 }, { port: 7401 }, { port: 7402 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: nats }
  ingress:
    - ports: [{ port: 4222 }]
      from: [{ podSelector: {} }]
    - ports: [{ port: 6222 }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: nats }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tunnels
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: worker }
  ingress:
    - ports: [{ port: 7403 }]
      from: [{ podSelector: {} }]
