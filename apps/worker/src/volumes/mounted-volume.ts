import { z } from 'zod';
import { treeSize } from '../storage/disk-limit.js';

/** An external volume of a running actor. An adopter needs it too. */
export const mountedVolume = z.object({
  name: z.string(),
  /** The volume of the template that it stands for. */
  mount: z.string(),
  stayId: z.string(),
  driver: z.string(),
  directory: z.string(),
  capacityBytes: z.number(),
  /** What it held when it was mounted. */
  initial: treeSize,
});

export type MountedVolume = z.infer<typeof mountedVolume>;
