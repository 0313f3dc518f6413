import type * as pb from '#protocol';
import { type ActorRecord, ActorState, SleepCause } from '#protocol';
import { formatRef, identityOf, present } from '../kind.js';
import { holdStory } from './hold.js';
import { keptConnectionsOf } from './kept-connections.js';
import { diskLimitReason } from './max-disk.js';
import { holderOf } from './placement.js';
import { recoveryLimit } from './recovery.js';
import { effectiveSettings, idlePolicyOf } from './settings.js';

export type Explanation = { reason: string; explanation: string };

export type Circumstances = {
  template?: pb.TemplateRecord;
  atespace?: pb.AtespaceRecord;
  /** In force for it. */
  maxAwake?: string;
  /** Absent if the actor's worker was not asked or did not answer. */
  sandbox?: pb.HostedSandbox;
  /** What the latest attempt to move it on ran into. */
  obstacle?: { text: string; waiting: boolean };
};

const sleepStories: Record<SleepCause, string> = {
  [SleepCause.UNSPECIFIED]: '',
  [SleepCause.COMMAND]: ' by a command',
  [SleepCause.IDLE]: ' because it was idle',
  [SleepCause.SELF]: ' because it asked to be',
  [SleepCause.EVICTION]: ' because another actor needed the room',
  [SleepCause.WORKER_STOPPING]: ' because its worker was stopping',
  [SleepCause.DRAIN]: ' because its worker was being drained',
  [SleepCause.RESTART]: ' for a restart',
  [SleepCause.REWIND]: ' for a rewind',
  [SleepCause.DISK_LIMIT]: ' because it took too much of the disk',
  [SleepCause.MAX_AWAKE]: ' because it was awake for as long as its maxAwake allows',
};

const because = (reason: string, explanation: string): Explanation => ({ reason, explanation });

/** Why the actor is in its state, and what would change that. */
export function explain(actor: ActorRecord, circumstances: Circumstances): Explanation {
  switch (actor.state) {
    case ActorState.RUNNING:
      return whyAwake(actor, circumstances);
    case ActorState.SUSPENDED:
    case ActorState.PAUSED:
      return whyAsleep(actor, circumstances);
    case ActorState.CRASHED:
      return because(actor.crashReason, wayOutOfCrash(actor, circumstances));
    default: {
      const { obstacle } = circumstances;
      const work = workUnderWay(actor);
      return obstacle
        ? because('WAITING', `${work} Torpor keeps trying. The obstacle: ${obstacle.text}`)
        : because('UNDER_WAY', work);
    }
  }
}

function whyAwake(actor: ActorRecord, { template, sandbox, maxAwake }: Circumstances): Explanation {
  if (!sandbox) {
    const worker = holderOf(actor);
    return because(
      'WORKER_SILENT',
      `Its worker "${worker}" does not report it. If that lasts, the actor crashes.`,
    );
  }
  if (actor.failedCaptures) {
    const story = 'It is due to sleep, but cannot be saved. If that goes on, it crashes and frees its slot.';
    return because('CAPTURE_FAILING', story);
  }
  const { suspendAfterMs } = idlePolicyOf(actor, template);
  if (suspendAfterMs === undefined) {
    const keeper = actor.keptAwake ? 'A command resumed it' : 'Its settings say suspendAfter: never';
    const bound = maxAwake ? `, or has been awake for ${maxAwake}` : '';
    return because('KEPT_AWAKE', `${keeper}, so it stays awake until it is suspended or paused${bound}.`);
  }
  const { requests, idleMs, frozen } = sandbox;
  if (requests > 0)
    return because('SERVING', `It has ${requests} open ${requests === 1 ? 'request' : 'requests'}.`);
  // Use of the CPU is sampled, so an actor at work can seem idle for a moment.
  if (idleMs < 1000 && !frozen) return because('WORKING', 'It has just served a request or used the CPU.');
  const seconds = Math.ceil(Math.max(0, suspendAfterMs - idleMs) / 1000);
  return because('IDLE', `It is idle${frozen ? ' and frozen' : ''}, and will be suspended in ${seconds} s.`);
}

function whyAsleep(actor: ActorRecord, { atespace, obstacle }: Circumstances): Explanation {
  const held = holdStory(actor, atespace);
  if (held) return because('HELD', `It cannot wake: ${held}`);
  if (obstacle?.waiting) return because('WAITING', obstacle.text);
  if (obstacle) return because('WAKE_REFUSED', `Its last wake was refused. ${obstacle.text}`);
  const next = actor.bootsAfresh ? 'The next request boots it afresh.' : whatWakes(actor);
  if (actor.epoch === 0) return because('NEVER_WOKEN', `It has not run yet. ${next}`);
  if (actor.state === ActorState.PAUSED)
    return because('ASLEEP', `It is paused on the disk of the worker "${holderOf(actor)}". ${next}`);
  const cause = actor.outcome?.sleepCause ?? SleepCause.UNSPECIFIED;
  return because(
    cause === SleepCause.MAX_AWAKE ? 'MAX_AWAKE' : 'ASLEEP',
    `It is suspended${sleepStories[cause]}. ${next}`,
  );
}

function whatWakes(actor: ActorRecord): string {
  const kept = keptConnectionsOf(actor);
  if (!kept) return 'The next request wakes it.';
  return kept.outbound
    ? `It waits for an answer, on the worker "${kept.worker}". That or the next request wakes it.`
    : 'It fell asleep with WebSockets open. The next message or request wakes it.';
}

function wayOutOfCrash(actor: ActorRecord, { template, atespace }: Circumstances): string {
  const name = formatRef(identityOf(actor));
  const byHand =
    `\`torpor revert actor ${name}\` returns it to its last snapshot, and ` +
    `\`torpor restart actor ${name}\` boots it afresh with that snapshot's durable directories.`;
  if (actor.crashReason === diskLimitReason) return `It was stopped for its use of the disk. ${byHand}`;
  if (!effectiveSettings(actor, template).recoversByItself) return `It has crashed. ${byHand}`;
  if (actor.recoveries >= recoveryLimit)
    return `It has crashed again after ${recoveryLimit} recoveries in a row, so recover: auto has given up. ${byHand}`;
  const held = holdStory(actor, atespace);
  return held
    ? `It has crashed, and does not recover: ${held}`
    : 'It has crashed. The next request returns it to its last snapshot.';
}

function workUnderWay(actor: ActorRecord): string {
  const worker = `the worker "${holderOf(actor)}"`;
  switch (actor.state) {
    case ActorState.RESUMING:
      return `It is starting on ${worker}.`;
    case ActorState.PAUSING:
      return `It is being saved to the disk of ${worker}.`;
    case ActorState.SUSPENDING: {
      const step = actor.capture ? 'is uploading its snapshot' : 'is saving it';
      return `It is being suspended${sleepStories[present(actor.operation).sleepCause]}, and ${worker} ${step}.`;
    }
    default:
      if (actor.operation?.rewind) return 'It is being rewound.';
      return `It is being ${actor.state === ActorState.DELETING ? 'deleted' : 'reverted'}.`;
  }
}
