import { readFileSync } from 'node:fs';
import { serviceNames } from '#health';
import { describeWithLab, eventually, Installation, ref } from '#test-harness';
import { ComposeProject } from './deployment/compose.js';
import { alertRules, dashboardQueries, namesIn } from './deployment/queries.js';
import { describeWithDeploymentTools } from './deployment/tools.js';
import { furnish } from './deployment/workbench.js';

const processes = [...serviceNames, 'worker'];
const programs = ['docker-compose', 'prometheus', 'pg_isready', 'curl', 'wget'];

describeWithLab('docker-compose.yml', () =>
  describeWithDeploymentTools('as plain processes', programs, () => {
    const site = new Installation();
    let project: ComposeProject;
    let prometheusPort: number;

    async function askPrometheus(path: string, query: Record<string, string> = {}) {
      const url = `http://127.0.0.1:${prometheusPort}/api/v1/${path}?${new URLSearchParams(query)}`;
      const { data, error } = await (await fetch(url)).json();
      if (error) throw new Error(error);
      return data;
    }
    const seriesOf = async (query: string) => (await askPrometheus('query', { query })).result;

    beforeAll(async () => {
      project = await ComposeProject.open();
      await project.up(['nats', 'postgres', 'redis', 's3', ...processes, 'prometheus']);
      prometheusPort = await project.containers.prometheus.publish(9090);
      await furnish(site, {
        grpc: await project.published('api-gateway', 7400),
        ingress: `http://${await project.published('router', 7402)}`,
        token: project.secrets.ROOT_TOKEN,
      });
    }, 400_000);
    afterAll(async () => {
      site.api?.close();
      await project?.site.close();
    });

    it('is healthy, and no process warns of its settings', async () => {
      expect((await site.api.status.getStatus({})).healthy).toBe(true);
      expect((await fetch(`http://${await project.published('api-gateway', 7401)}/readyz`)).status).toBe(200);
      for (const name of processes)
        expect(readFileSync(project.containers[name].logFile, 'utf8')).not.toMatch(/^warning: /m);
    });

    it('wakes an actor, and again after it was suspended', async () => {
      expect(await site.count('counter')).toEqual({ memory: 1, file: 1 });
      await site.api.control.suspendActor({ actor: ref('counter') });
      expect(await site.count('counter')).toEqual({ memory: 2, file: 2 });
    });

    it('refuses a request without the token', async () => {
      expect((await site.call('counter', { headers: { 'torpor-token': '' } })).status).toBe(401);
    });

    it('has a Prometheus that reaches every process, and alerts at the first crash', async () => {
      await site.createActor('doomed');
      await site.call('doomed', { path: '/exit' });
      await eventually(async () => {
        const targets = await seriesOf('up == 1');
        expect(targets.map(({ metric }) => metric.instance.split(':')[0]).sort()).toEqual(
          processes.toSorted(),
        );
        const { alerts } = await askPrometheus('alerts');
        const firing = alerts.filter(({ state }) => state === 'firing');
        expect(firing.map(({ annotations }) => annotations.summary)).toEqual([
          'Actors of test/workbench have crashed.',
        ]);
      });
    });

    it.each([...alertRules.map(({ expr }) => expr), ...dashboardQueries])(
      'has the metrics and labels of %j',
      async (query) => {
        const { metrics, labels } = namesIn(query);
        expect(metrics).not.toEqual([]);
        for (const metric of metrics) {
          await eventually(async () => {
            const found = (await seriesOf(metric)).flatMap((series) => Object.keys(series.metric));
            expect(found).toEqual(expect.arrayContaining(labels));
          }, 30_000);
        }
        await seriesOf(query);
      },
    );

    it('has data for every panel of the dashboard', async () => {
      for (const query of dashboardQueries)
        await eventually(async () => expect([query, await seriesOf(query)]).not.toEqual([query, []]));
    });

    it('suspends the actors of a worker that is stopped', async () => {
      expect(await site.count('counter')).toEqual({ memory: 3, file: 3 });
      await project.containers.worker.stop();
      expect(await site.stateOf('counter')).toBe('SUSPENDED');
    });
  }),
);
