import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { create } from '@bufbuild/protobuf';
import { CaptureRequestSchema, SnapshotContentScope } from '#protocol';
import { Instance } from '../instances/instance.js';
import { quietMs } from './connection.js';

let now = 0;
beforeEach(() => jest.spyOn(performance, 'now').mockImplementation(() => now));
afterEach(() => jest.restoreAllMocks());

const turn = () => new Promise(setImmediate);
function fallQuiet() {
  now += quietMs + 1;
}

/** The sandbox's side of a connection. */
function inner() {
  const got: string[] = [];
  const stream = new Duplex({ read() {}, write: (bytes, _, done) => done(void got.push(String(bytes))) });
  return Object.assign(stream, { got });
}

const instanceWith = (policy = { keepsWebsockets: true, keepsOutbound: true }) =>
  Object.assign(new Instance({ atespace: 'test', name: 'a', uid: '1' }, 1, '', {}, policy), {
    phase: 'running',
  });

function request(instance: Instance) {
  const tunnel = {
    ended: new Promise(() => {}),
    notices: [],
    onNotice: (hear) => Object.assign(tunnel, { hear }),
    onAnotherRequest: (beginAnother) => Object.assign(tunnel, { beginAnother }),
    notify: (notice) => tunnel.notices.push(notice),
    cut: jest.fn(),
  };
  const stream = inner();
  instance.activity.track(tunnel);
  return { tunnel, stream, end: instance.connections.addInbound(stream, tunnel).resume() };
}

async function call(instance: Instance) {
  const stream = inner();
  const outbound = instance.connections.addOutbound(stream);
  outbound.flows++;
  outbound.tether.resume();
  stream.push('question');
  await turn();
  return { stream, outbound, end: outbound.tether };
}

function save({ connections }: Instance, more = {}) {
  connections.prepareFor(create(CaptureRequestSchema, { scope: SnapshotContentScope.FULL, ...more }));
  return connections.setAside('c1');
}

describe('a request', () => {
  it('lets its actor sleep only while a call that was made since waits, and all is quiet', async () => {
    const instance = instanceWith();
    const isIdle = () => instance.activity.idleMs > 0;
    await call(instance);
    fallQuiet();
    request(instance);
    fallQuiet();
    expect(isIdle()).toBe(false);
    const { outbound } = await call(instance);
    now++;
    expect(isIdle()).toBe(false);
    fallQuiet();
    expect([isIdle(), instance.activity.canYield]).toEqual([true, true]);
    instance.activity.touch();
    expect([instance.activity.canYield, await instance.activity.drain(0)]).toEqual([false, false]);
    expect(await instance.activity.drain(0, { runsOn: true })).toBe(true);
    fallQuiet();
    outbound.flows--;
    expect(isIdle()).toBe(false);
  });

  it('does not wait for the call of an earlier request on its connection', async () => {
    const instance = instanceWith();
    const { tunnel } = request(instance);
    await call(instance);
    now++;
    tunnel.beginAnother();
    fallQuiet();
    expect(instance.activity.requestCount).toBe(1);
  });

  it.each([
    ['the actor leaves the worker', { leavesWorker: true }, true],
    ['its memory is not saved', { scope: SnapshotContentScope.DATA }, true],
    ['the worker holds enough', {}, false],
  ])('is not kept when %s', async (_, capture, hasRoom) => {
    const instance = instanceWith();
    instance.connections.hasRoom = () => hasRoom;
    request(instance);
    await call(instance);
    fallQuiet();
    await save(instance, capture);
    expect(instance.connections.summary.keepsConnections).toBe(false);
    expect(await instance.activity.drain(0)).toBe(false);
  });

  it('is left alone without the settings', () => {
    const instance = instanceWith({ keepsWebsockets: false, keepsOutbound: false });
    const { stream, end } = request(instance);
    expect([end === stream, instance.connections.addOutbound(inner())]).toEqual([true, undefined]);
  });
});

describe('a call that is set aside', () => {
  async function setAside() {
    const instance = instanceWith();
    const made = await call(instance);
    fallQuiet();
    await save(instance);
    const [name] = instance.connections.forCheckpoint.saved.keys();
    return { ...made, name, connections: instance.connections };
  }

  it('pushes back on its answer, and gives it to the restored stream alone', async () => {
    const { connections, stream, end, name } = await setAside();
    connections.hold();
    connections.onDisturbed = jest.fn();
    const large = 'x'.repeat(100_000);
    expect([end.write('first'), end.write(large)]).toEqual([true, false]);
    expect(connections.onDisturbed).toHaveBeenCalledTimes(1);
    const [restored, stranger] = [inner(), inner()];
    const streams = new Map([
      [name, restored],
      [name.replace('c1', 'c0'), stranger],
    ]);
    connections.takeUp(instanceWith(), 'c1', streams);
    await once(end.end(), 'finish');
    expect([stream.got, restored.got, stranger.destroyed]).toEqual([[], ['first', large], true]);
  });

  it('closes if the restored sandbox lacks its stream', async () => {
    const { connections, end } = await setAside();
    connections.takeUp(instanceWith(), 'c1', new Map());
    expect([end.destroyed, connections.wereTakenUp]).toEqual([true, false]);
  });

  it('goes on where it was if the save fails', async () => {
    const { connections, stream, end } = await setAside();
    expect(connections.areDisturbed).toBe(false);
    end.write('answer');
    stream.push('more');
    expect(connections.areDisturbed).toBe(true);
    connections.goOn();
    expect([String((await once(end, 'data'))[0]), stream.got]).toEqual(['more', ['answer']]);
  });
});

describe('a WebSocket', () => {
  async function handOver(agree: boolean) {
    const instance = instanceWith();
    const { tunnel, stream, end } = request(instance);
    tunnel.hear({ type: 'message' });
    fallQuiet();
    const saving = save(instance, { leavesWorker: true });
    if (agree) tunnel.hear({ type: 'kept' });
    end.end('crossed');
    await saving;
    return { connections: instance.connections, tunnel, stream, name: tunnel.notices[0].name };
  }

  it('stays open for its router to claim, once, if the save fails', async () => {
    const { connections, stream, name } = await handOver(true);
    expect([stream.got, stream.writable]).toEqual([['crossed'], true]);
    expect(() => connections.claim(name)).toThrow(/no longer has/);
    connections.goOn();
    expect(connections.claim(name)).toBe(stream);
    expect(() => connections.claim(name)).toThrow(/no longer has/);
  });

  it('is closed if its caller left just then', async () => {
    const { connections, stream, tunnel } = await handOver(false);
    expect([stream.destroyed, connections.summary.keepsConnections]).toEqual([true, false]);
    expect(tunnel.cut).toHaveBeenCalled();
  });

  it('is closed in an actor that wakes without that capture, and when no router comes', () => {
    jest.useFakeTimers({ doNotFake: ['performance'] });
    const [clone, owner] = [instanceWith(), instanceWith()];
    const [cloned, own] = [inner(), inner()];
    clone.connections.takeUp(clone, '', new Map([['c1/router/0', cloned]]));
    owner.connections.takeUp(owner, 'c1', new Map([['c1/router/0', own]]));
    expect([cloned.destroyed, own.destroyed]).toEqual([true, false]);
    jest.runOnlyPendingTimers();
    jest.useRealTimers();
    expect(own.destroyed).toBe(true);
  });
});
