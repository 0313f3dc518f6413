import { present } from '#domain';
import { type FleetOperation, FleetOperationSchema, OperationState } from '#protocol';
import { listAll } from '#sdk';
import { examples } from '../commands/examples.js';
import { targetOf } from '../commands/names.js';
import { waitOption } from '../commands/options.js';
import { eachNamed, run } from '../commands/run.js';
import type { Flags } from '../commands/session.js';
import { confirm } from '../fleets/confirm.js';
import { awaitRest, follow } from '../fleets/follow.js';
import { detachOption, yesOption } from '../fleets/options.js';
import { currentProgress, doneOf, printPlan, problemsOf, summaryOf, totalOf } from '../fleets/report.js';
import { documentOf, printDocument } from '../output/resources.js';
import { say } from '../output/terminal.js';
import { type Kind, nameOf } from './kind.js';

type OperationFlags = Flags & { dryRun?: boolean; detach?: boolean; yes?: boolean };

function actionOf({ spec }: FleetOperation): string | undefined {
  const action = spec?.action;
  if (action?.case === 'deleteStack') return `delete-stack:${action.value.name}`;
  return action?.case === 'upgrade'
    ? `upgrade:${action.value.from?.name}->${action.value.to?.name}`
    : action?.case;
}

function stateOf({ status }: FleetOperation): string {
  const { state, undo } = present(status);
  if (undo && state === OperationState.RUNNING) return 'UNDOING';
  return undo && state === OperationState.DONE ? 'UNDONE' : OperationState[state];
}

const describe = run(async ({ client, flags, format }, [name = '']) => {
  const found = present(await operation.get(client, targetOf(operation, name, flags.atespace)));
  if (format) return printDocument(documentOf(operation, found), format);
  const { principal, halt, progress, undo } = present(found.status);
  say(
    `operation ${nameOf(found.metadata)} (${actionOf(found)}, for ${principal}) is ${stateOf(found)}. ${halt?.message ?? ''}`.trim(),
  );
  say(
    `${found.spec?.action.case === 'deleteStack' ? 'Resources' : 'Actors'}: ${summaryOf(present(progress))}`,
  );
  if (undo) say(`Undoing: ${summaryOf(undo)}`);
  for (const line of problemsOf(currentProgress(found))) say(line);
});

const goOn = run<OperationFlags>(async (session, [name = '']) => {
  const request = { operation: targetOf(operation, name, session.flags.atespace) };
  await follow(session, present((await session.client.operations.continueOperation(request)).operation));
});

const undo = run<OperationFlags>(async (session, [name = '']) => {
  const { operations } = session.client;
  const request = { operation: targetOf(operation, name, session.flags.atespace) };
  const plan = present((await operations.undoOperation({ ...request, dryRun: true })).plan);
  if (session.flags.dryRun) return printPlan(session, plan);
  await confirm(plan, session.flags);
  await follow(session, present((await operations.undoOperation(request)).operation));
});

export const operation: Kind<FleetOperation> = {
  schema: FleetOperationSchema,
  noun: 'operation',
  aliases: ['operations'],
  summary: "a bulk verb, an upgrade or a stack's deletion, which runs on the server",
  scoped: true,
  mayBeGlobal: true,
  columns: {
    ACTION: actionOf,
    STATE: stateOf,
    PROGRESS: (each) => `${doneOf(currentProgress(each))}/${totalOf(each)}`,
    SKIPPED: (each) => currentProgress(each).skipped,
    FAILED: (each) => currentProgress(each).failed,
    BY: ({ status }) => status?.principal,
  },
  trouble: ({ status }) => status?.halt?.message,
  get: async ({ operations }, ref) => (await operations.getOperation({ operation: ref })).operation,
  delete: async ({ operations }, ref) => (await operations.deleteOperation({ operation: ref })).operation,
  list: {
    key: 'operations',
    items: (client, { atespace }) => listAll(client.operations.listOperations, { atespace }),
  },
  wait: awaitRest,
  commands(on) {
    const example = (verb: string): string => examples(`${verb} operation shop/upgrade-3f9c0d1e`);
    on('get').addOption(waitOption('it is halted or done'));
    on('describe').argument('<name>').addHelpText('after', example('describe')).action(describe);
    on('halt')
      .argument('<name...>')
      .addHelpText('after', example('halt'))
      .action(
        eachNamed(operation, 'has stopped', async (session, ref) => {
          await session.client.operations.haltOperation({ operation: ref });
          return awaitRest(session, ref);
        }),
      );
    on('continue')
      .argument('<name>')
      .addOption(detachOption())
      .addHelpText('after', example('continue'))
      .action(goOn);
    on('undo')
      .argument('<name>')
      .option('--dry-run', 'only say what would happen')
      .addOption(yesOption())
      .addOption(detachOption())
      .addHelpText('after', example('undo'))
      .action(undo);
  },
};
