import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { untilClusterHasFormed } from '#servers';
import { describeWithLab, Installation, temporaryDirectory } from '#test-harness';
import { natsTls } from '#tls';
import { ComposeProject } from './deployment/compose.js';
import { makeSite, render } from './deployment/kubernetes.js';
import { Pods } from './deployment/pods.js';
import { describeWithDeploymentTools } from './deployment/tools.js';
import { furnish } from './deployment/workbench.js';

type Pod = Awaited<ReturnType<Pods['add']>>;

const programs = ['docker-compose', 'kubectl', 'pg_isready', 'curl'];

describeWithLab('the pods of the kustomization', () =>
  describeWithDeploymentTools('as plain processes', programs, () => {
    const site = new Installation();
    const overlay = temporaryDirectory();
    const caFile = join(overlay, 'ca.pem');
    const read = (file: string) => readFileSync(join(overlay, file), 'utf8');
    let servers: ComposeProject;
    let nats: Pod[];
    let torpor: Pod[];

    const start = (pods: Pod[]) => Promise.all(pods.map((pod) => pod.start()));
    const untilReady = (pods: Pod[]) => Promise.all(pods.map((pod) => pod.untilReady()));
    const workerOf = async () => (await site.getActor('counter')).status?.workerAssignment?.workerPod;

    async function startNats() {
      await start(nats);
      await untilReady(nats);
      const login = {
        servers: `127.0.0.1:${await nats[0].publish(4222)}`,
        user: 'torpor',
        pass: read('nats-password'),
        tls: natsTls([new URL('tls://nats-0.nats')], caFile),
      };
      await untilClusterHasFormed(login, async () => {
        await Promise.all(nats.map((pod) => pod.kill()));
        await start(nats);
        await untilReady(nats);
      });
    }

    beforeAll(async () => {
      // The servers that the kustomization leaves to its user.
      servers = await ComposeProject.open();
      await servers.up(['postgres', 'redis', 's3']);
      const { scheduler, 'tag-gc': tagGc } = servers.services;
      await makeSite(overlay, 2, { ...scheduler.environment, ...tagGc.environment });

      const pods = new Pods(servers.site, await render(overlay), servers.imageEnv);
      nats = [await pods.add('nats', 0), await pods.add('nats', 1), await pods.add('nats', 2)];
      torpor = [await pods.add('gateway'), await pods.add('router'), await pods.add('control')];
      torpor.push(await pods.add('worker', 0), await pods.add('worker', 1));
      await startNats();
      await start(torpor);
      await untilReady(torpor);
      await furnish(site, {
        grpc: `grpcs://127.0.0.1:${await torpor[0].publish(7400)}`,
        ingress: `https://127.0.0.1:${await torpor[1].publish(7402)}`,
        token: parseEnv(read('identity.env')).TORPOR_ROOT_TOKEN,
        caFile,
      });
    }, 500_000);
    afterAll(async () => {
      site.api?.close();
      await servers?.site.close();
    });

    it('run every service, and none warns of its settings', async () => {
      expect((await site.api.status.getStatus({})).healthy).toBe(true);
      for (const { logFile } of torpor) expect(readFileSync(logFile, 'utf8')).not.toMatch(/^warning: /m);
    });

    it('move an actor off a worker that is terminated', async () => {
      expect(await site.count('counter')).toEqual({ memory: 1, file: 1 });
      const first = await workerOf();
      await torpor.find(({ name }) => name === first)?.stop();
      expect(await site.count('counter')).toEqual({ memory: 2, file: 2 });
      expect([first, await workerOf()].sort()).toEqual(['worker-0', 'worker-1']);
    });

    it('pass the probes of each NATS server after a rollout, and keep the log', async () => {
      for (const pod of nats.toReversed()) {
        await pod.stop();
        await pod.start();
        await pod.untilReady();
      }
      await untilReady(torpor.filter(({ state }) => state === 'running'));
      expect(await site.count('counter')).toEqual({ memory: 3, file: 3 });
    }, 300_000);
  }),
);
