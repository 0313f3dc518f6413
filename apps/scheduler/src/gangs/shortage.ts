import { describe, present } from '#domain';
import { TorporError } from '#errors';
import type { ReserveRoomRequest } from '#protocol';
import type { Lack } from './gang-plan.js';

const rolesShown = 5;

export const refusal = ({ stack }: ReserveRoomRequest, why: string, reason = 'NO_ROOM'): TorporError =>
  new TorporError({
    code: 'RESOURCE_EXHAUSTED',
    reason,
    message: `Cannot resume the ${describe({ name: 'stack' }, present(stack))}: ${why}.`,
  });

/** Says what is short, and nothing of whose actors are in the way. `waitedMs` is set if room was hoped for. */
export function shortage(gang: ReserveRoomRequest, { roles, quota }: Lack, waitedMs?: number): TorporError {
  const unsuited = roles.filter(({ isSuited }) => !isSuited);
  if (unsuited.length > 0) {
    const names = unsuited.slice(0, rolesShown).map(({ role }) => role.description);
    const why =
      `no active worker suits ${names.join(', or ')}. It takes one with a member's sandbox class, the labels of its ` +
      'selectors, its CPU and memory, and its local volumes or paused state';
    return refusal(gang, why, 'NO_SUITABLE_WORKER');
  }
  if (quota > 0) {
    const why =
      `its roles' minimums would take the atespace "${present(gang.stack).atespace}" ${quota} beyond its quota ` +
      `"runningActors" of ${gang.runningLimit}. Suspend other actors, lower minAvailable, or have the quota raised`;
    return refusal(gang, why, 'QUOTA_RUNNING_ACTORS');
  }
  const counts = roles
    .slice(0, rolesShown)
    .map(({ role, found }) => `${found} of the ${role.minimum} that ${role.description} needs`);
  const more = roles.length > rolesShown ? `, and ${roles.length - rolesShown} more roles are short` : '';
  const cause = waitedMs ? `No more came free in ${waitedMs / 1000} s` : 'No more can come free by itself';
  return refusal(
    gang,
    `there is room for ${counts.join(', and for ')}${more}. ${cause}, so nothing is held. ` +
      'Suspend actors that are kept awake, add workers or slots, or lower minAvailable',
  );
}
