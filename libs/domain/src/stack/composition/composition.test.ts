import { create, fromJson, type JsonObject } from '@bufbuild/protobuf';
import { admitRendering } from '#admission';
import * as domain from '#domain';
import { stacks } from '#domain';
import * as pb from '#protocol';
import { lineOfStep, SimulatedStack } from '#test-harness';

const named = create(pb.StackSchema, { metadata: { atespace: 'shop', name: 'team' }, blueprint: 'b' });
const inputs = create(pb.RenderInputsSchema, { blueprint: 'b/1', own: 'seen' });

class Composed extends SimulatedStack {
  readonly outside = new Map();
  /** Says which hooks fail. */
  fails = (_line: string) => false;
  private rendering: pb.Rendering;

  get scene() {
    return new domain.Scene(this.record, domain.desiredOf(this.record), this, this.outside);
  }

  get notes() {
    const { resources } = domain.stackRendered(this.scene, inputs, { rendering: this.rendering }).status;
    return Object.fromEntries(resources.filter(({ note }) => note).map(({ id, note }) => [id, note]));
  }

  render(json: JsonObject, cause = 'apply') {
    this.rendering = fromJson(pb.RenderingSchema, json);
    const spec = admitRendering(named, this.rendering);
    const pins = spec.roles.map(({ name, template }) => [name, this.template(template).metadata.uid]);
    this.revise({ spec, templateUids: Object.fromEntries(pins), cause });
    return this;
  }

  setSecret(name: string, keys: string[], version = 1n) {
    const secret = { metadata: { name }, stack: { uid: 'team' }, versions: [{ version: { keys, version } }] };
    this.found.get(domain.secretPart).set(name, create(pb.ValueSetRecordSchema, secret));
  }

  /** Evaluates until it rests, and gives what it did. */
  run() {
    const done: string[] = [];
    for (let count = 0; count === 0 || this.record.evaluating; count++) {
      if (count > 200) throw new Error('It never rests.');
      if (!this.record.evaluating) this.commit(stacks.requestEvaluation(this.record));
      done.push(...this.publish());
      const seen = this.record;
      const round = domain.composedRound(this.scene, this);
      this.commit(stacks.beginSteps(seen, seen, round));
      done.push(...[...round.steps, ...round.hooks].flatMap((step) => this.perform(step)));
      this.nowMs = round.steps.length > 0 ? this.nowMs + 1 : (round.waitUntilMs ?? this.nowMs);
      this.commit(stacks.endEvaluation(this.record, seen, round, { taken: round.steps }));
    }
    return done;
  }

  tearDown() {
    this.commit(stacks.startDeletion(this.record, []));
    const done: string[] = [];
    for (;;) {
      const wave = domain.firstWave(domain.composedPlan(this.scene).steps);
      if (wave.length === 0) return done;
      done.push(...wave.flatMap((step) => this.perform(step)));
    }
  }

  private publish() {
    const { values, keptKeys } = domain.detailsDue(this.scene, this.rendering.details);
    const keys = [...Object.keys(values), ...keptKeys].sort();
    if (keys.length === 0 || String(keys) === String(this.scene.keysOf(domain.connectionId))) return [];
    this.setSecret('team-connection', keys);
    return [`publish ${keys}`];
  }

  private perform(step: domain.Step) {
    if (domain.isHookStep(step)) return step.runs.flatMap((run) => this.hook(step, run));
    this.take(step);
    const { part, name, wanted, action, found } = step;
    if (wanted && part === domain.secretPart) this.setSecret(name, (wanted.body as pb.StackSecret).generate);
    if (wanted && part === domain.memberPart && action !== pb.StackAction.UPDATE)
      this.setMember(name, { setbacks: found ? (found as pb.ActorRecord).setbacks + 1 : 0 });
    return [lineOfStep(step)];
  }

  private hook(step: domain.HookStep, run: domain.HookRun) {
    const spec = (run.hook?.value as pb.InnerResource)?.spec;
    const line = `hook ${run.hook?.case} ${step.name}${spec ? ` ${Object.values(spec)}` : ''}`;
    const failure = { code: 'FAILED_PRECONDITION', reason: '', message: 'Not yet.' } as const;
    this.commit([...run.before, this.fails(line) ? domain.hookFailed(step, run, failure) : run.passed]);
    return run.hook ? [line] : [];
  }
}

const role = (name: string, more = {}) => ({ name, template: 'v1', ...more });
const user = (spec: JsonObject) => ({ type: 'user', name: 'app', role: 'db', spec, forceNew: ['login'] });

const service = ({
  spec = { login: 'ann', rights: 'read' } as JsonObject,
  relations = [] as JsonObject[],
} = {}) => ({
  stack: {
    roles: [role('app', { settings: { secrets: [{ name: 'connection' }] } }), role('db')],
    secrets: [{ name: 'keys', generate: ['app'] }],
    volumes: [{ name: 'data', capacity: '1Gi' }],
  },
  composition: {
    startHooks: ['db'],
    innerResources: [user(spec)],
    relations: [
      { id: 'user/app', waitsFor: ['secret/keys'] },
      { id: 'role/app', protects: ['user/app'] },
      ...relations,
    ],
  },
  details: [
    { key: 'HOST', value: { pieces: [{ text: 'db' }] } },
    {
      key: 'PASSWORD',
      value: { pieces: [{ secret: { name: 'keys', key: 'app' } }] },
      waitsFor: ['user/app'],
    },
  ],
});

function running(rendering: JsonObject = service()) {
  const stack = new Composed().render(rendering);
  stack.run();
  expect(stack.status.phase).toBe('READY');
  return stack;
}

describe('waiting', () => {
  it('makes each thing after what it waits for, and then has nothing left to do', () => {
    const stack = new Composed().render(service());
    expect(stack.run()).toEqual([
      'publish HOST',
      'create secret team-keys',
      'create volume team-data',
      'create actor team-db-0',
      'hook start team-db-0',
      'hook apply user/app ann,read',
      'publish HOST,PASSWORD',
      'create actor team-app-0',
    ]);
    expect(stack.run()).toEqual([]);
  });

  it('waits for an observed stack to be READY, and for no more once it exists', () => {
    const relations = [{ id: 'role/app', waitsFor: ['stack/db'] }];
    const waiting = (replicas: number) => ({
      stack: { roles: [role('app', { replicas })] },
      composition: { observes: ['stack/db'], relations },
    });
    const stack = new Composed().render(waiting(1));
    stack.outside.set('stack/db', create(pb.StackRecordSchema));
    expect(stack.run()).toEqual([]);
    expect(stack.status).toMatchObject({ phase: 'WAITING', message: 'role/app waits for stack/db.' });

    stack.outside.set('stack/db', create(pb.StackRecordSchema, { status: { phase: pb.StackPhase.READY } }));
    expect(stack.run()).toEqual(['create actor team-app-0']);
    stack.outside.clear();
    expect(stack.render(waiting(2)).run()).toEqual(['create actor team-app-1']);
    expect(stack.status.phase).toBe('READY');
  });
});

describe('an inner resource', () => {
  it('is changed in place, or deleted by its old spec first if a field demands that', () => {
    const stack = running();
    expect(stack.render(service({ spec: { login: 'ann', rights: 'write' } })).run()).toEqual([
      'hook apply user/app ann,write',
    ]);
    expect(stack.render(service({ spec: { login: 'bob', rights: 'all' } })).run()).toEqual([
      'hook delete user/app ann,write',
      'hook apply user/app bob,all',
    ]);
  });

  it('is applied again after its secret changes, before the detail does', () => {
    const stack = running();
    stack.setSecret('team-keys', ['app'], 2n);
    const details = fromJson(pb.RenderingSchema, service()).details;
    expect(domain.detailsDue(stack.scene, details).keptKeys).toEqual(['PASSWORD']);
    expect(stack.run()).toEqual(['hook apply user/app ann,read']);
    expect(domain.detailsDue(stack.scene, details).keptKeys).toEqual([]);
  });

  it('is applied again after its member was recovered', () => {
    const stack = running();
    stack.crash('team-db-0');
    expect(stack.run()).toEqual([
      'recover actor team-db-0',
      'hook start team-db-0',
      'hook apply user/app ann,read',
    ]);
  });

  it('is owed its delete hook though its apply never passed', () => {
    const stack = new Composed().render(service());
    stack.fails = (line) => line.startsWith('hook apply');
    expect(stack.run().filter((line) => line.startsWith('hook apply'))).toHaveLength(8);
    expect(stack.status).toMatchObject({
      phase: 'HALTED',
      message: 'The apply hook of user/app failed: Not yet.',
    });
    expect(stack.tearDown()[0]).toBe('hook delete user/app ann,read');
  });
});

describe('a start-up hook', () => {
  const cluster = (template: string) => ({
    stack: { roles: [role('front', { startsAfter: ['db'] }), role('db', { template, replicas: 2 })] },
    composition: { startHooks: ['db', 'front'] },
  });

  it('runs once all members exist, and after those of the roles that its own starts after', () => {
    expect(new Composed().render(cluster('v1')).run().slice(3)).toEqual([
      'hook start team-db-0',
      'hook start team-db-1',
      'hook start team-front-0',
    ]);
  });

  it('holds a rollout at its first member, which counts as unavailable, until it passes', () => {
    const stack = running(cluster('v1')).render(cluster('v2'));
    stack.fails = () => true;
    expect([...new Set(stack.run())]).toEqual(['replace actor team-db-0', 'hook start team-db-0']);
    expect(stack.status).toMatchObject({
      phase: 'HALTED',
      roles: [{ available: 1 }, { available: 1, updated: 1 }],
    });

    stack.fails = () => false;
    stack.goOn();
    expect(stack.run()).toEqual(['hook start team-db-0', 'replace actor team-db-1', 'hook start team-db-1']);
  });

  it('does not stand in the way of an undo', () => {
    const stack = running(cluster('v1')).render(cluster('v2'));
    stack.fails = () => true;
    stack.run();
    stack.fails = () => false;
    expect(stack.render(cluster('v1')).run()).toEqual(['replace actor team-db-0', 'hook start team-db-0']);
  });
});

describe('a stack whose revision is held up', () => {
  const withDb = (template: string, more = {}) => {
    const rendering = service({ spec: { login: 'ann', rights: template } });
    rendering.stack.roles[1].template = template;
    return { ...rendering, stack: { ...rendering.stack, ...more } };
  };
  const halted = () => {
    const stack = running(withDb('v1')).render(withDb('v2'));
    stack.commit([create(pb.StackHaltedSchema, { halt: { message: 'It broke.' } })]);
    return stack;
  };

  it('starts a member again that was put back on its old template, with the resources that it had', () => {
    const stack = halted();
    stack.setMember('team-db-0', { setbacks: 2 });
    expect(stack.run()).toEqual(['hook start team-db-0', 'hook apply user/app ann,v1']);
    expect(stack.status).toMatchObject({
      phase: 'HALTED',
      message: 'It broke.',
      roles: [{}, { available: 1 }],
    });
  });

  it('does so for a recovered one while it waits for another stack', () => {
    const stack = running(withDb('v1')).render(withDb('v2', { dependsOn: ['other'] }));
    stack.unready = ['other'];
    stack.crash('team-db-0');
    expect(stack.run()).toEqual([
      'recover actor team-db-0',
      'hook start team-db-0',
      'hook apply user/app ann,v1',
    ]);
    expect(stack.status.phase).toBe('WAITING');
  });

  it('tries that eight times for each recovery', () => {
    const stack = halted();
    stack.fails = () => true;
    for (const _ of [1, 2]) {
      stack.crash('team-db-0');
      expect(stack.run()).toEqual(['recover actor team-db-0', ...Array(8).fill('hook start team-db-0')]);
    }
  });

  it('applies no new password, which the connection details would not follow', () => {
    const stack = halted();
    stack.setSecret('team-keys', ['app'], 2n);
    expect(stack.run()).toEqual([]);
  });
});

describe('deletion', () => {
  it('takes each thing before what it protects or uses', () => {
    const stack = running(service({ relations: [{ id: 'volume/data', protectedBy: ['secret/keys'] }] }));
    expect(stack.tearDown()).toEqual([
      'delete actor team-app-0',
      'hook delete user/app ann,read',
      'delete actor team-db-0',
      'delete secret team-connection',
      'delete secret team-keys',
      'delete volume team-data',
    ]);
  });

  it('keeps what has left while its protector stays, and deletes it once that has gone', () => {
    const volumes = [{ name: 'data', capacity: '1Gi' }];
    const stack = running({
      stack: { roles: [role('db')], volumes },
      composition: { relations: [{ id: 'role/db', protects: ['volume/data'] }] },
    });
    expect(stack.render({ stack: { roles: [role('db')] } }).run()).toEqual([]);
    expect(stack.notes).toEqual({ 'volume/data': 'protected by role/db' });
    expect(stack.render({}).run()).toEqual(['delete actor team-db-0', 'delete volume team-data']);
  });

  it('spares what is retained and what that uses, also long after it has left, and when forced', () => {
    const stack = running(
      service({ relations: ['role/app', 'user/app'].map((id) => ({ id, retained: true })) }),
    );
    expect(stack.render({ stack: { roles: [role('db')] } }).run()).toEqual([
      'delete volume team-data',
      'delete secret team-keys',
    ]);
    stack.render({ stack: { roles: [role('db', { replicas: 2 })] } }).run();
    expect(stack.notes).toMatchObject({
      'role/app': 'retained',
      'secret/connection': 'protected by role/app',
    });
    stack.commit([create(pb.StackDeletionForcedSchema)]);
    expect(stack.tearDown()).toEqual(['delete actor team-db-1', 'delete actor team-db-0']);
  });

  it('runs no hook when forced', () => {
    const stack = running();
    stack.commit(stacks.startDeletion(stack.record, [], { force: true }));
    expect(stack.tearDown().filter((line) => line.startsWith('hook'))).toEqual([]);
    expect(stack.scene.owned.size + stack.scene.applied.size).toBe(0);
  });
});

describe('rendering', () => {
  it('is due for a change, and after an outage a bounded number of times', () => {
    const stack = running();
    const failure = create(pb.OperationFailureSchema, { message: 'Away.' });
    let tries = 0;
    for (; domain.isRenderingDue(stack.record, inputs, Infinity); tries++)
      stack.commit([domain.stackRendered(stack.scene, inputs, { failure, retried: true })]);
    expect(tries).toBe(8);
    expect(stack.run()).toEqual([]);
    expect(stack.status).toMatchObject({ phase: 'DEGRADED', message: 'Away.' });
    expect(domain.isRenderingDue(stack.record, { ...inputs, own: 'other' }, 0)).toBe(true);
  });

  it('gives a member no recoveries back, though each crash makes a revision', () => {
    const stack = running();
    const recovered = [1, 2, 3, 4].map((rights) => {
      stack.crash('team-app-0');
      stack.render(service({ spec: { login: 'ann', rights } }), domain.renderedCause);
      return stack.run().includes('recover actor team-app-0');
    });
    expect(recovered).toEqual([true, true, true, false]);
  });

  it('stops following a blueprint that never gives the same twice, until that is changed', () => {
    const stack = running();
    stack.commit([domain.stackRendered(stack.scene, inputs, { rendering: create(pb.RenderingSchema) })]);
    for (let login = 0; login < 20; login++) {
      domain.checkSettles(stack.record, inputs);
      stack.render(service({ spec: { login } }), domain.renderedCause);
    }
    expect(() => domain.checkSettles(stack.record, inputs)).toThrow(/20 times in a row/);
    expect(() => domain.checkSettles(stack.record, { ...inputs, blueprint: 'b/2' })).not.toThrow();
  });
});

describe('a hook', () => {
  const asking = (command: JsonObject) =>
    domain.converse(
      running().scene,
      { case: 'start', value: create(pb.ObservedMemberSchema) },
      {
        ask: async () => fromJson(pb.HookAnswerSchema, { run: { member: 'team-db-0', ...command } }),
        run: async () => create(pb.HookCommandResultSchema),
      },
    );

  it.each([
    [{}, /more than 32 commands/],
    [{ member: 'neighbour' }, /"neighbour" is no member/],
    [
      { env: { A: { pieces: [{ secret: { name: 'theirs', key: 'a' } }] } } },
      /neither has nor observes a secret "theirs"/,
    ],
  ])('is stopped when it asks for %j', (command, cause) => expect(asking(command)).rejects.toThrow(cause));
});
