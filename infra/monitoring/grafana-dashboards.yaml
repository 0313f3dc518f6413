apiVersion: 1
providers:
  - { name: torpor, type: file, options: { path: /etc/torpor } }
