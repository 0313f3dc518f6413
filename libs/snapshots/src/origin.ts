import { z } from 'zod';
import { TorporError } from '#errors';
import { digestPattern } from '#object-store';

const digest = z.string().regex(digestPattern);

export const originSchema = z.object({
  owner: z.object({ atespace: z.string(), name: z.string(), uid: z.string() }),
  scope: z.enum(['full', 'data']),
  ociSpecs: z.unknown().optional(),
  cpu: z.object({ architecture: z.string(), features: z.array(z.string()) }),
  images: z.array(digest),
  runsc: z.object({ digest, version: z.string() }),
  relay: z.object({ digest }),
});

/** Whose snapshot it is, and what a restore needs besides its files. */
export type SnapshotOrigin = z.infer<typeof originSchema>;

export function checkedOrigin(origin: SnapshotOrigin): SnapshotOrigin {
  const result = originSchema.safeParse(origin);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  throw new TorporError({
    code: 'INVALID_ARGUMENT',
    reason: 'INVALID_SNAPSHOT_ORIGIN',
    message: `The origin of the snapshot is not valid (${problems.join('; ')}).`,
  });
}
