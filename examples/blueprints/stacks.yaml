kind: Stack
metadata: { atespace: demo, name: team }
blueprint: agent-team
parameters: { goal: Ship the next release, workers: 3 }
---
kind: Stack
metadata: { atespace: demo, name: shop }
blueprint: redis-app
parameters:
  template: visits
  users:
    reports: { access: read, keyPrefix: visits }
