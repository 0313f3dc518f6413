import { createHash } from 'node:crypto';
import { z } from 'zod';
import { digestOfBlobKey, preconditionFailed } from '#domain';
import { isKey } from '#object-store';
import { snapshotIdOf } from '#protocol';
import { damaged } from './failures.js';

const format = 'torpor-backup';
const formatVersion = 1;

/** Written first, and holds the backup's id. */
export const claimFile = 'backup-id';
/** Written last. Without it there is no backup. */
export const manifestFile = 'backup.json';

const count = z.int().min(0);
const sha256 = z.string().regex(/^[0-9a-f]{64}$/);
const message = z.object({ sequence: count, subject: z.string(), text: z.string() });

/** The files that have one JSON value on each line, gzipped. */
export const lineSchemas = {
  log: message,
  failures: message.extend({
    consumer: z.string(),
    failure: z.object({ code: z.string(), reason: z.string(), message: z.string() }),
    attempts: count,
  }),
  audit: z.object({ text: z.string() }),
  vault: z.object({ name: z.string(), sealed: z.base64() }),
  objects: z.object({
    /** A place in the manifest's list of stores. */
    store: count,
    key: z.string().refine((key) => isKey(key) && Boolean(snapshotIdOf(key) ?? digestOfBlobKey(key))),
    size: count,
    sha256,
  }),
};

export type ListName = keyof typeof lineSchemas;
export type Line<Name extends ListName> = z.infer<(typeof lineSchemas)[Name]>;

export const listFile = (name: ListName): string => `${name}.jsonl.gz`;

export const objectFile = ({ store, key }: { store: number; key: string }): string =>
  `stores/${store}/${key}`;

const listSchema = z.object({ lines: count, sha256 });
const faultSchema = z.object({ store: z.string(), key: z.string(), problem: z.enum(['missing', 'damaged']) });

const manifestSchema = z.object({
  id: z.string(),
  time: z.iso.datetime(),
  logId: z.string(),
  /** The backup is the installation as it was after this message. */
  sequence: count,
  horizon: z.object({ sequence: count, storedAt: z.number(), movedAt: z.number() }).optional(),
  /** Each durable consumer, with the message up to which it had handled all. */
  consumers: z.array(z.object({ name: z.string(), subjects: z.string(), handled: count })),
  stores: z.array(z.string()),
  objectBytes: count,
  /** Objects that the installation itself had lost. Only the first few are named. */
  faultCount: count,
  faults: z.array(faultSchema),
  lists: z.object({
    log: listSchema,
    failures: listSchema,
    vault: listSchema,
    objects: listSchema,
    /** Absent from the backups of releases that had no audit record. */
    audit: listSchema.optional(),
  }),
});

export type Manifest = z.infer<typeof manifestSchema>;
export type ListSummary = z.infer<typeof listSchema>;
export type Fault = z.infer<typeof faultSchema>;

const anyVersionSchema = z.looseObject({ format: z.literal(format), version: z.int().min(1) });

const checksumOf = (content: unknown): string =>
  createHash('sha256').update(JSON.stringify(content)).digest('hex');

export const encodeManifest = (content: Manifest): Buffer =>
  Buffer.from(
    `${JSON.stringify({ format, version: formatVersion, sha256: checksumOf(content), content }, null, 2)}\n`,
  );

export function decodeManifest(text: string): Manifest {
  const { version, sha256, content } = parsed(() => anyVersionSchema.parse(JSON.parse(text)));
  if (version > formatVersion) {
    throw preconditionFailed(
      'BACKUP_TOO_NEW',
      `The backup has version ${version} of the format, and this release reads up to ${formatVersion}. Upgrade Torpor.`,
    );
  }
  if (sha256 !== checksumOf(content ?? null)) throw damaged(manifestFile, 'does not match its checksum');
  return parsed(() => manifestSchema.parse(content));
}

function parsed<Value>(parse: () => Value): Value {
  try {
    return parse();
  } catch (cause) {
    throw damaged(manifestFile, 'cannot be read', cause);
  }
}
