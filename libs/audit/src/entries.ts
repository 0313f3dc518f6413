import { randomUUID } from 'node:crypto';
import { create, fromJson, toJson } from '@bufbuild/protobuf';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { messageOf, TorporError } from '#errors';
import { currentPrincipal } from '#messaging';
import { type AuditEntry, AuditEntrySchema, AuditOutcome } from '#protocol';

export const outcomes = {
  success: AuditOutcome.SUCCESS,
  denied: AuditOutcome.DENIED,
  error: AuditOutcome.ERROR,
  unknown: AuditOutcome.UNKNOWN,
} as const;

/** What somebody did or tried. No part of it may hold a value or the body of a request. */
export type Deed = {
  action: string;
  resource: string;
  /** The resource's name, without its atespace. */
  resourceRef?: string;
  atespace?: string;
  outcome: keyof typeof outcomes;
  message?: string;
  metadata?: Record<string, string>;
  /** Default: the principal of the present call. */
  principal?: string;
};

/** Of a command that goes to NATS directly, and so has no user. No user can have this name. */
export const operatorPrincipal = 'operator:nats';

const formatVersion = 1;
const longestText = 512;
const longestMetadataText = 128;
const mostMetadata = 12;

/** An attempt is recorded however bad its names are: too long, with a NUL, or with half a character. */
export const storable = (text = '', bytes = longestText): string =>
  Buffer.from(text.slice(0, bytes).replaceAll('\0', '\uFFFD')).subarray(0, bytes).toString();

export const entryOf = (deed: Deed): AuditEntry =>
  create(AuditEntrySchema, {
    id: randomUUID(),
    timestamp: timestampNow(),
    principal: storable(deed.principal ?? currentPrincipal()),
    action: storable(deed.action),
    resource: storable(deed.resource),
    resourceRef: storable(deed.resourceRef),
    atespace: storable(deed.atespace),
    outcome: outcomes[deed.outcome],
    message: storable(deed.message),
    metadata: Object.fromEntries(
      Object.entries(deed.metadata ?? {})
        .slice(0, mostMetadata)
        .map((pair) => pair.map((text) => storable(text, longestMetadataText))),
    ),
  });

export const encodeEntry = (entry: AuditEntry): Uint8Array =>
  Buffer.from(JSON.stringify({ version: formatVersion, entry: toJson(AuditEntrySchema, entry) }));

export function decodeEntry({ sequence, data }: { sequence: number; data: Uint8Array }): AuditEntry {
  try {
    const { version, entry } = JSON.parse(Buffer.from(data).toString());
    if (version !== formatVersion) throw new Error(`its version is ${version}`);
    return fromJson(AuditEntrySchema, entry, { ignoreUnknownFields: true });
  } catch (cause) {
    throw new TorporError({
      code: 'DATA_LOSS',
      reason: 'AUDIT_UNREADABLE',
      message:
        `Cannot read message ${sequence} of the audit record: ${messageOf(cause)}. ` +
        'If a newer Torpor wrote it, run that version.',
      cause,
    });
  }
}
