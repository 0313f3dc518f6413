# Put the reference that `torpor image pack examples/chat-agent --with node` prints in the place of the image.
kind: ActorTemplate
metadata: { atespace: demo, name: chat-agent }
containers:
  - name: app
    image: IMAGE
    command: [node, agent.js]
    env: [{ name: MODEL_URL, value: "http://model.test:8088/" }]
    wakeupProbe: { httpGet: { path: /healthz, port: 80 } }
snapshotConfig: { storageLocation: "torpor://default" }
sandboxConfig: { sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default }
---
kind: TemplateSettings
metadata: { atespace: demo, name: chat-agent }
keepConnections: { websockets: true, outbound: true }
idle: { freezeAfter: 1s, suspendAfter: 2s }
egress:
  rules:
    - http: { hostnames: [model.test], ports: { numbers: [8088] } }
