import { z } from 'zod';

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
  initial: z.object({ bytes: z.number(), entries: z.number() }),
});

export type MountedVolume = z.infer<typeof mountedVolume>;
