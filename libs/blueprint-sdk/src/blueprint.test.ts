import { create, toJson } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Answerer, defineBlueprint, defineResourceType, secretKey, secretText, z } from './index.js';

const stack = { atespace: 'shop', name: 'one' };

async function render(blueprint: Answerer, { question = {}, ...given }: Record<string, object> = {}) {
  const call = create(pb.BlueprintCallSchema, {
    stack,
    ...given,
    question: { case: 'render', value: question },
  });
  return toJson(pb.BlueprintAnswerSchema, await blueprint.answer(call)).rendering;
}

const fatal = (step: string, message: unknown) => ({ step, severity: 'SEVERITY_FATAL', message });
const faultOf = async (step) => (await render(defineBlueprint('b').step('s', step))).results[0].message;

describe('rendering', () => {
  it('runs the steps in order over one desired state, and hands on what each returns', async () => {
    const shared = { template: 'app', labels: { tier: 'web' } };
    const blueprint = defineBlueprint('b', {
      parameters: { size: z.int().default(2) },
      config: { zone: z.string() },
    })
      .step('roles', async ({ desired, parameters }) => ({
        db: desired.role('db', shared),
        app: desired.role('app', { ...shared, replicas: parameters.size }),
        spare: desired.configMap('spare', { a: 'b' }),
      }))
      .step('silent', ({ desired }) => desired.configure({ rollout: { maxUnavailable: 2 } }))
      .step('edit', ({ desired, config, stack, status, report }, { db, app, spare }) => {
        desired.remove(spare);
        app.spec.labels.zone = config.zone;
        app.startsAfter(db, db).waitsFor(desired.observe('stack', 'base'), desired.observe('stack', 'base'));
        desired.volume('data', { capacity: '1Gi' }).retained().protectedBy(db);
        desired.timer('tick', { role: app, cron: '* * * * *' });
        status.set('roles', desired.roles.length);
        report.warning(`Look at ${stack.name}.`);
      });
    expect(await render(blueprint, { config: { zone: 'east' } })).toEqual({
      stack: {
        roles: [
          { name: 'db', template: 'app', labels: { tier: 'web' } },
          {
            name: 'app',
            template: 'app',
            replicas: 2,
            startsAfter: ['db'],
            labels: { tier: 'web', zone: 'east' },
          },
        ],
        volumes: [{ name: 'data', capacity: '1Gi' }],
        timers: [{ name: 'tick', role: 'app', cron: '* * * * *' }],
        rollout: { maxUnavailable: 2 },
      },
      composition: {
        observes: ['stack/base'],
        relations: [
          { id: 'role/app', waitsFor: ['stack/base'] },
          { id: 'volume/data', protectedBy: ['role/db'], retained: true },
        ],
      },
      outputs: { roles: '2' },
      results: [{ step: 'edit', severity: 'SEVERITY_WARNING', message: 'Look at one.' }],
    });
    expect(shared.labels).toEqual({ tier: 'web' });
  });

  it('gives the path of each fault in the parameters and the configuration, and runs no step', async () => {
    const step = jest.fn();
    const blueprint = defineBlueprint('b', {
      parameters: { name: z.string(), users: z.array(z.strictObject({ level: z.int() })) },
      config: { zone: z.string() },
    }).step('s', step);
    const parameters = { nmae: 'x', users: [{ level: 'high' }] };
    expect(await render(blueprint, { parameters })).toEqual({
      results: [
        fatal('config', 'config.zone: is required'),
        fatal('parameters', 'parameters.name: is required'),
        fatal('parameters', expect.stringMatching(/^parameters\.users\[0\]\.level: .*expected number/)),
        fatal('parameters', 'parameters.nmae: is not a known field'),
      ],
    });
    expect(step).not.toHaveBeenCalled();
  });

  it('goes on after a fatal result, stops at a throw, and gives nothing to apply', async () => {
    const blueprint = defineBlueprint('b')
      .step('first', ({ desired, report }) => {
        desired.role('app', { template: 'app' });
        report.fatal('No.');
      })
      .step('second', () => Promise.reject(new Error('Broken.')))
      .step('third', ({ report }) => report.normal('Fine.'));
    expect(await render(blueprint)).toEqual({ results: [fatal('first', 'No.'), fatal('second', 'Broken.')] });
  });

  it('keeps a fatal result that comes after more than can be sent', async () => {
    const blueprint = defineBlueprint('b').step('s', ({ report }) => {
      for (let index = 0; index < 50; index++) report.warning(`${index}`);
      report.fatal('No.');
    });
    const { results } = await render(blueprint);
    expect([results.length, results.at(-1)]).toEqual([32, fatal('s', 'No.')]);
  });

  it('takes nothing for ready that is not said to be', async () => {
    const blueprint = defineBlueprint('b').step('s', ({ observed, status }) => {
      status.set('ready', ['role/a', 'role/b', 'role/c'].map((id) => observed.isReady(id)).join());
      status.set('mode', `${observed.get('configmap/flags')?.data.mode}`);
      status.set(
        'hosts',
        observed
          .members('a')
          .map(({ host }) => host)
          .join(),
      );
      status.set('published', [observed.isPublished('url'), observed.isPublished('other')].join());
    });
    const question = {
      observed: [
        { id: 'role/a', ready: true },
        { id: 'role/b' },
        { id: 'configmap/flags', data: { mode: 'fast' } },
      ],
      members: [{ role: 'a', index: 1 }, { role: 'b' }],
      details: ['url'],
    };
    expect((await render(blueprint, { question })).outputs).toEqual({
      ready: 'true,false,false',
      mode: 'fast',
      hosts: 'a-1.stack.internal',
      published: 'true,false',
    });
  });

  it('mounts only the details that a role receives, and leaves their secrets to Torpor', async () => {
    const blueprint = defineBlueprint('b').step('s', ({ desired, connection }) => {
      const url = connection.publish(
        'url',
        secretText`db://${'u'}:${desired.secret('db', ['pw']).key('pw')}@h:${0}`,
      );
      connection.publish('private', 'x');
      desired.role('app', { template: 'app' }).receives(url).receives(connection.publish('port', 5), url);
    });
    const { stack, composition, details } = await render(blueprint);
    expect(stack.roles[0].settings).toEqual({ secrets: [{ name: 'connection', keys: ['url', 'port'] }] });
    expect(composition.relations).toEqual([{ id: 'role/app', waitsForDetails: ['url', 'port'] }]);
    expect(details[0].value.pieces).toEqual([
      { text: 'db://u:' },
      { secret: { name: 'db', key: 'pw' } },
      { text: '@h:0' },
    ]);
  });

  it('refuses a detail that another step has published', async () => {
    const publish = ({ connection }) => void connection.publish('url', 'x');
    const { results } = await render(defineBlueprint('b').step('one', publish).step('two', publish));
    expect(results).toEqual([fatal('two', expect.stringContaining('"one" has published the detail "url"'))]);
  });

  const user = defineResourceType('user', { spec: { level: z.int() }, apply() {}, delete() {} });

  it.each([
    [({ desired }) => [desired.secret('a', ['k']), desired.secret('a', ['k'])], 'secret/a is there already'],
    [
      ({ desired }) => [desired.secret('a', ['k']), desired.observe('secret', 'a')],
      'secret/a is there already',
    ],
    [({ desired }) => desired.secret('a', ['k']).key('x'), 'has no key "x". It has k.'],
    [() => `db://${secretKey('a', 'k')}`, 'Use secretText'],
    [({ connection }) => connection.publish('url', undefined), 'is undefined'],
    [({ desired }) => desired.configMap('a', { port: 80 }), 'StackConfigMap.data'],
    [() => secretText`db://${undefined}`, 'is undefined'],
    [({ desired }) => desired.role('a', { template: 't' }).declare(user, 'u', { level: 1 }), 'Add "user" to'],
  ])('names the mistake of a step (%#)', async (step, message) => {
    expect(await faultOf(step)).toContain(message);
  });

  it("checks an inner resource against its type's schema", async () => {
    const blueprint = defineBlueprint('b', { resourceTypes: [user] }).step('s', ({ desired }) => {
      desired.role('db', { template: 't' }).declare(user, 'ann', {});
    });
    expect((await render(blueprint)).results).toEqual([fatal('s', 'user/ann.level: is required')]);
  });

  it('refuses a definition that could not work', () => {
    const base = defineBlueprint('b')
      .step('s', () => {})
      .onStart('db', () => {});
    expect(() => base.step('s', () => {})).toThrow('a step "s" already');
    expect(() => base.onStart('db', () => {})).toThrow('hook for "db" already');
    expect(() => defineBlueprint('My Blueprint')).toThrow('cannot name a blueprint');
    expect(() => defineBlueprint('b', { resourceTypes: [user, user] })).toThrow('"user" is taken');
    expect(() => defineBlueprint('b', { resourceTypes: [{ ...user, name: 'role' }] })).toThrow(
      '"role" is taken',
    );
  });
});

describe('a hook', () => {
  const members = [
    { name: 'one-db-0', role: 'db', index: 0 },
    { name: 'one-db-1', role: 'db', index: 1, healthy: true },
  ];

  async function ask(blueprint: Answerer, hook: object, results: object[] = []) {
    const question = { case: 'hook', value: { hook, members, results } };
    const answer = await blueprint.answer(create(pb.BlueprintCallSchema, { stack, question }));
    return toJson(pb.BlueprintAnswerSchema, answer).hook;
  }

  const start = { case: 'start', value: members[0] };

  it('answers with its first command that has no result, and unwinds nothing meanwhile', async () => {
    const cleanUp = jest.fn();
    const blueprint = defineBlueprint('b').onStart('db', async ({ member, peers }) => {
      try {
        const ids = await Promise.all(peers.map((peer) => peer.run(['id'])));
        await member.run(['join', ...ids.map(({ stdout }) => stdout)], { env: { KEY: secretKey('s', 'k') } });
      } finally {
        cleanUp();
      }
    });
    const results = [{ stdout: 'a' }, { stdout: 'b' }, {}];
    const answers = [];
    for (const count of [0, 1, 2]) answers.push(await ask(blueprint, start, results.slice(0, count)));
    const env = { KEY: { pieces: [{ secret: { name: 's', key: 'k' } }] } };
    expect(answers).toEqual([
      { run: { member: 'one-db-0', args: ['id'] } },
      { run: { member: 'one-db-1', args: ['id'] } },
      { run: { member: 'one-db-0', args: ['join', 'a', 'b'], env } },
    ]);
    expect(cleanUp).not.toHaveBeenCalled();
    expect(await ask(blueprint, start, results)).toEqual({ done: true });
  });

  it('fails with the output of a command that fails, unless told not to check', async () => {
    const hooked = (check?: boolean) =>
      defineBlueprint('b').onStart('db', async ({ member }) => void (await member.run(['ping'], { check })));
    const results = [{ exitCode: 3, stderr: 'refused\n' }];
    expect(await ask(hooked(), start, results)).toEqual({
      failure: 'ping exited with 3 in one-db-0: refused',
    });
    expect(await ask(hooked(false), start, results)).toEqual({ done: true });
  });

  it('deletes in a healthy member by the old spec, which the schema may no longer allow', async () => {
    const user = defineResourceType('user', {
      spec: { host: z.int() },
      apply() {},
      delete: async ({ member, name, spec }) => void (await member.run(['drop', name, `${spec.host}`])),
    });
    const hook = { case: 'delete', value: { type: 'user', name: 'ann', role: 'db', spec: { host: 'old' } } };
    expect(await ask(defineBlueprint('b', { resourceTypes: [user] }), hook)).toEqual({
      run: { member: 'one-db-1', args: ['drop', 'ann', 'old'] },
    });
    expect((await ask(defineBlueprint('b'), hook)).failure).toContain('no longer has "user"');
  });
});
