import { actorKind, actors, identityOf } from '#domain';
import { EventLog, Resources, streamName } from '#event-store';
import { Bus, Nats, workerAddress } from '#messaging';
import { AgentService, SnapshotContentScope } from '#protocol';
import { connect } from '#sdk';
import { eventually, ref, refusalOf, sandboxProcesses, useInstallation } from '#test-harness';

const site = useInstallation({ args: ['--workers', '1', '--slots', '1'] });
afterEach(() => site.deleteActors());

const actor = ref('a');
const workerPid = () => Number(site.torpor.connection().pids.worker?.[0]);

/** The worker stands still until the caller has gone, so the caller leaves in the middle for certain. */
async function leaveDuring(
  state: 'RESUMING' | 'SUSPENDING' | 'DELETING',
  call: (api: typeof site.api) => Promise<unknown>,
) {
  const api = connect({ data: site.torpor.data });
  process.kill(workerPid(), 'SIGSTOP');
  try {
    const refusal = refusalOf(call(api));
    await site.untilState('a', state);
    api.close();
    await refusal;
  } finally {
    process.kill(workerPid(), 'SIGCONT');
  }
}

async function expectTheSlotToBeFree() {
  await eventually(() => expect(sandboxProcesses(site.torpor.data)).toEqual([]));
  await site.createActor('b');
  expect(await site.api.control.resumeActor({ actor: ref('b') })).toMatchObject({ resumed: true });
}

describe('with a client that disconnects', () => {
  beforeEach(() => site.createActor('a'));

  it('finishes a resume, whose slot comes free at the next suspend', async () => {
    await leaveDuring('RESUMING', ({ control }) => control.resumeActor({ actor }));
    await site.untilState('a', 'RUNNING');
    await site.api.control.suspendActor({ actor });
    await expectTheSlotToBeFree();
  });

  it('finishes a suspend', async () => {
    await site.api.control.resumeActor({ actor });
    await leaveDuring('SUSPENDING', ({ control }) => control.suspendActor({ actor }));
    await site.untilState('a', 'SUSPENDED');
    await expectTheSlotToBeFree();
  });

  it('finishes a delete', async () => {
    await site.api.control.resumeActor({ actor });
    await leaveDuring('DELETING', ({ control }) => control.deleteActor({ actor, anyState: true }));
    await eventually(async () =>
      expect(await refusalOf(site.getActor('a'))).toMatchObject({ code: 'NOT_FOUND' }),
    );
    await expectTheSlotToBeFree();
  });
});

describe('with nobody to finish the work', () => {
  let nats: Nats;
  let log: EventLog;
  const toWorker = { to: workerAddress('worker-0') };
  beforeAll(async () => {
    nats = await Nats.connect(site.torpor.connection().nats);
    log = await EventLog.open(nats);
  });
  afterAll(() => nats.connection.close());

  it('gives up a start at its deadline', async () => {
    const { leaseId } = await new Bus(nats).call(AgentService.method.inspect, {}, toWorker);
    const template = await site.api.control.getActorTemplate({ actorTemplate: ref('workbench') });
    const request = {
      actor: identityOf(await site.createActor('a')),
      epoch: 1,
      leaseId,
      template,
      idle: {},
      limitMs: 1,
    };
    const { refusal } = await new Bus(nats).call(AgentService.method.start, request, toWorker);
    expect(refusal?.reason).toBe('START_TIMED_OUT');
    await expectTheSlotToBeFree();
  });

  it('answers a checkpoint that runs out of time with the crash', async () => {
    const identity = identityOf(await site.createActor('a'));
    await site.api.control.resumeActor({ actor });
    const scope = SnapshotContentScope.FULL;
    const request = { actor: identity, epoch: 1, captureId: 'slow', scope, keepRunning: true, limitMs: 1 };
    const { crash } = await new Bus(nats).call(AgentService.method.capture, request, toWorker);
    expect(crash?.reason).toBe('CAPTURE_TIMED_OUT');
  });

  it('finds an operation whose message was lost, and an actor whose sandbox ended unreported', async () => {
    const identity = identityOf(await site.createActor('a'));
    await site.createActor('lost');
    await site.api.control.resumeActor({ actor });
    const capture = {
      actor: identity,
      epoch: 1,
      captureId: 'late',
      scope: SnapshotContentScope.FULL,
      limitMs: 1,
    };
    const { crash } = await new Bus(nats).call(AgentService.method.capture, capture, toWorker);
    expect(crash?.reason).toBe('CAPTURE_TIMED_OUT');

    await log.manager.consumers.update(streamName, 'finish-actor-operations', {
      filter_subject: 'torpor.events.none.>',
    });
    await new Resources(log).change(actorKind, ref('lost'), (lost) =>
      actors.deleteActor(lost, { operationId: 'op', anyState: true }),
    );

    await site.untilState('a', 'CRASHED');
    await eventually(async () =>
      expect(await refusalOf(site.getActor('lost'))).toMatchObject({ code: 'NOT_FOUND' }),
    );
    await expectTheSlotToBeFree();
  });
});
