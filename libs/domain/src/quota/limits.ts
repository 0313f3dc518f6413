import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { present } from '../kind.js';
import { goldenAtespace, isGoldenActor } from '../template/golden.js';

/** As a quota or the operator's defaults name them. */
export type NamedLimits = Partial<Pick<pb.Quota, 'actors' | 'runningActors' | 'storedBytes' | 'maxAwake'>>;

/** The limits in force. Torpor's own atespace has none, since what is in it counts against others. */
export function limitsOf(atespace: pb.AtespaceRecord | undefined, defaults: NamedLimits): pb.QuotaLimits {
  if (atespace?.metadata?.name === goldenAtespace) return create(pb.QuotaLimitsSchema);
  const own = atespace?.quota;
  const storedBytes = own?.storedBytes || defaults.storedBytes;
  return create(pb.QuotaLimitsSchema, {
    actors: own?.actors ?? defaults.actors,
    runningActors: own?.runningActors ?? defaults.runningActors,
    storedBytes: storedBytes ? BigInt(pb.memoryBytes(storedBytes)) : undefined,
    maxAwake: own?.maxAwake || defaults.maxAwake,
  });
}

/** The atespace against whose quota an actor runs: for a golden build, that of its template. */
export const payerOf = (actor: pb.ActorRecord): string =>
  present(isGoldenActor(actor) ? actor.template?.metadata : actor.metadata).atespace;

/** "full" still lets one actor at a time be resumed to delete files, and "overflowing" does not. */
export type Fill = 'within' | 'full' | 'overflowing';

export function fillOf(bytes: bigint, { storedBytes }: pb.QuotaLimits): Fill {
  if (storedBytes === undefined || bytes < storedBytes) return 'within';
  return bytes < 2n * storedBytes ? 'full' : 'overflowing';
}
