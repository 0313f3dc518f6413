import type { ObservedMember } from '#protocol/public';

export type MemberInfo = {
  /** Its actor's. */
  name: string;
  role: string;
  index: number;
  /** Where the other members reach it. */
  host: string;
  /** Not crashed, and past its role's start-up hook. A sleeper can be. */
  healthy: boolean;
};

export const hostOf = (label: string): string => `${label}.stack.internal`;

export const infoOf = ({ name, role, index, healthy }: ObservedMember): MemberInfo => ({
  name,
  role,
  index,
  host: hostOf(`${role}-${index}`),
  healthy,
});
