import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ManagedProcess, newSecret, reserveFreePort } from '#servers';
import { eventually, makeCertificate, temporaryDirectory } from '#test-harness';
import { infra, tool, toolPath } from './tools.js';

export const makeSite = (directory: string, workers: number, env?: NodeJS.ProcessEnv) =>
  tool([infra('kubernetes/make-site.sh'), directory, String(workers)], env);

/** The objects of an overlay. */
export async function render(site: string) {
  const { stdout } = await tool(['kubectl', 'kustomize', site]);
  return parseAllDocuments(stdout).map((document) => document.toJS());
}

/** A real kube-apiserver with its etcd, on loopback. It has no controllers and no nodes. */
export class ApiServer {
  private readonly directory = temporaryDirectory();
  private readonly processes: ManagedProcess[] = [];

  kubectl(...args: string[]) {
    return tool(['kubectl', ...args], { HOME: this.directory, KUBECONFIG: this.path('kubeconfig') });
  }

  async start() {
    const [clients, peers, port] = (await Promise.all([1, 2, 3].map(reserveFreePort))).map(
      ({ port }) => port,
    );
    const [etcd, peer] = [clients, peers].map((port) => `http://127.0.0.1:${port}`);
    const { certFile, keyFile } = makeCertificate({ names: 'IP:127.0.0.1' });
    const token = newSecret();
    writeFileSync(this.path('tokens.csv'), `${token},admin,admin,system:masters\n`);
    const kubeconfig = {
      clusters: [
        { name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': certFile } },
      ],
      users: [{ name: 'test', user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'torpor' } }],
      'current-context': 'test',
    };
    writeFileSync(this.path('kubeconfig'), JSON.stringify(kubeconfig));

    await this.launch('etcd', /ready to serve client requests/, {
      'data-dir': this.path('etcd'),
      'listen-client-urls': etcd,
      'advertise-client-urls': etcd,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    });
    await this.launch('kube-apiserver', /Serving securely/, {
      'etcd-servers': etcd,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      // No pod needs to find it.
      'endpoint-reconciler-type': 'none',
      'secure-port': port,
      'tls-cert-file': certFile,
      'tls-private-key-file': keyFile,
      'token-auth-file': this.path('tokens.csv'),
      'authorization-mode': 'RBAC',
      'service-account-issuer': 'https://127.0.0.1',
      'service-account-key-file': certFile,
      'service-account-signing-key-file': keyFile,
      'service-cluster-ip-range': '10.96.0.0/16',
      'allow-privileged': true,
    });
    const headers = { authorization: `Bearer ${token}` };
    await eventually(async () => {
      const request = get(`https://127.0.0.1:${port}/readyz`, { ca: readFileSync(certFile), headers });
      const [response] = await once(request, 'response');
      expect(response.resume().statusCode).toBe(200);
    });
  }

  async stop() {
    await Promise.all(this.processes.map((process) => process.stop()));
  }

  private path(name: string) {
    return join(this.directory, name);
  }

  private launch(program: string, readyLine: RegExp, flags: object) {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const process = new ManagedProcess(program, {
      argv: ['setpriv', '--pdeathsig', 'KILL', program, ...args],
      env: { PATH: toolPath },
      readyLine,
      stopSignal: 'SIGKILL',
    });
    this.processes.push(process);
    return process.untilReady();
  }
}
