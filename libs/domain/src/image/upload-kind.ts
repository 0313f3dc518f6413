import { create, type MessageShape } from '@bufbuild/protobuf';
import type { TorporError } from '#errors';
import * as pb from '#protocol';
import { preconditionFailed } from '../failures.js';
import { type Kind, unexpectedEvent } from '../kind.js';
import { blobHold, partialBlobsHold } from './blob-keys.js';

const eventSchemas = [
  pb.UploadStartedSchema,
  pb.UploadBlobReceivedSchema,
  pb.UploadFinishedSchema,
  pb.UploadAbandonedSchema,
] as const;

export type UploadEvent = MessageShape<(typeof eventSchemas)[number]>;

/** An image on its way into the store. Its name is its uid. */
export const uploadKind: Kind<pb.UploadRecord, UploadEvent> = {
  name: 'upload',
  owner: 'atespace',
  goesWithAtespace: true,
  stateSchema: pb.UploadRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.UploadStarted') throw unexpectedEvent(event);
    const { metadata, reference, blobs, owedBlobs, expireTime } = event;
    return create(pb.UploadRecordSchema, { metadata, reference, blobs, owedBlobs, expireTime });
  },

  evolve(upload, event) {
    if (event.$typeName === 'torpor.v1.UploadStarted') throw unexpectedEvent(event);
    if (event.$typeName !== 'torpor.v1.UploadBlobReceived') return undefined;
    return {
      ...upload,
      owedBlobs: upload.owedBlobs.filter((digest) => digest !== event.digest),
      received: { ...upload.received, [event.digest]: event.sizeBytes },
    };
  },

  holds: ({ blobs }) => [...blobs.map(blobHold), partialBlobsHold],
};

export const uploadNotOpen = (id: string): TorporError =>
  preconditionFailed(
    'UPLOAD_NOT_OPEN',
    `No upload "${id}" is under way: it was finished, or its time was up. Start another.`,
  );
