# Put the reference that `torpor image pack examples/blueprints/agent-team/agent --with node` prints in the place
# of the image.
kind: ActorTemplate
metadata: { atespace: demo, name: agent }
containers:
  - name: app
    image: IMAGE
    command: [node, agent.js]
    wakeupProbe: { httpGet: { path: /healthz, port: 80 } }
snapshotConfig: { storageLocation: "torpor://default" }
sandboxConfig: { sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default }
