import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ContainerSite } from '#lab';
import { torporCommand, untilHealthy } from './images.js';

const entryPoint = '/opt/torpor/infra/docker/entrypoint.sh';

/** Does a kubelet's work for rendered manifests, with a plain process for each pod. */
export class Pods {
  constructor(
    private readonly site: ContainerSite,
    private readonly objects,
    private readonly imageEnv: NodeJS.ProcessEnv,
  ) {}

  /** One replica of a Deployment or StatefulSet, not yet started. */
  async add(workload: string, index = 0) {
    const { serviceName, template } = this.objects.find(
      ({ metadata, spec }) => metadata.name === workload && spec?.template,
    ).spec;
    const name = `${workload}-${index}`;
    const [spec] = template.spec.containers;
    const mounts = spec.volumeMounts.filter(({ mountPath }) => mountPath !== '/tmp');
    const paths = { [entryPoint]: torporCommand(this.site) };
    for (const mount of mounts) {
      const volume = template.spec.volumes.find((candidate) => candidate.name === mount.name);
      paths[mount.mountPath] = this.fill(this.site.volume(`${name}-${mount.name}`), volume);
    }
    const container = await this.site.add({
      name,
      host: serviceName && `${name}.${serviceName}`,
      paths,
      command: async (address) => ({
        argv: [...(spec.command ?? [entryPoint]), ...(spec.args ?? [])] as [string, ...string[]],
        env: {
          ...this.imageEnv,
          ...this.environment(spec, { 'metadata.name': name, 'status.podIP': address }),
        },
      }),
    });
    const probes = [spec.startupProbe, spec.readinessProbe, spec.livenessProbe].filter(Boolean);
    const urls = probes.map(({ httpGet: { scheme = 'HTTP', port, path } }) => {
      const { containerPort } = spec.ports.find((candidate) => candidate.name === port);
      return `${scheme}://127.0.0.1:${containerPort}${path}`;
    });
    const trust = paths['/etc/torpor/authority']
      ? ['--cacert', `${paths['/etc/torpor/authority']}/ca.pem`]
      : [];
    async function untilReady() {
      for (const url of urls) await untilHealthy(container, ['curl', '--fail', '--silent', ...trust, url]);
    }
    return Object.assign(container, { untilReady });
  }

  private dataOf(kind: 'Secret' | 'ConfigMap', name: string): Record<string, string> {
    const { data } = this.objects.find((object) => object.kind === kind && object.metadata.name === name);
    const encoding = kind === 'Secret' ? 'base64' : 'utf8';
    return Object.fromEntries(
      Object.entries<string>(data).map(([key, value]) => [key, Buffer.from(value, encoding).toString()]),
    );
  }

  private merged(sources): Record<string, string> {
    const parts = sources.map(({ configMap, configMapRef = configMap, secret, secretRef = secret }) =>
      configMapRef
        ? this.dataOf('ConfigMap', configMapRef.name)
        : this.dataOf('Secret', secretRef.name ?? secretRef.secretName),
    );
    return Object.assign({}, ...parts);
  }

  /** A claim has no volume in the pod's template, and begins empty. */
  private fill(directory: string, volume) {
    const files = this.merged(volume ? (volume.projected?.sources ?? [volume]) : []);
    for (const [file, text] of Object.entries(files)) writeFileSync(join(directory, file), text);
    return directory;
  }

  private environment({ envFrom = [], env }, fields: Record<string, string>) {
    const values = this.merged(envFrom);
    for (const { name, value, valueFrom: { secretKeyRef, fieldRef } = {} } of env) {
      if (secretKeyRef) values[name] = this.dataOf('Secret', secretKeyRef.name)[secretKeyRef.key];
      else if (fieldRef) values[name] = fields[fieldRef.fieldPath];
      else values[name] = value.replace(/\$\((\w+)\)/g, (text, other) => values[other] ?? text);
    }
    return values;
  }
}
