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
