import { createHash } from 'node:crypto';
import type { Ref } from '#domain';

/** Its record's name in the log, since a reference has characters that a subject cannot hold. */
export const refOfImage = (atespace: string, reference: string): Ref => ({
  atespace,
  name: createHash('sha256').update(reference).digest('hex'),
});
