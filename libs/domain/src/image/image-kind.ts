import { create, type MessageShape } from '@bufbuild/protobuf';
import * as pb from '#protocol';
import { type Kind, unexpectedEvent } from '../kind.js';
import { blobHold } from './blob-keys.js';

const eventSchemas = [pb.ImageStoredSchema, pb.ImageDeletedSchema] as const;

export type ImageEvent = MessageShape<(typeof eventSchemas)[number]>;

const recordOf = ({ metadata, reference, blobs, sizeBytes, pulled }: pb.ImageStored): pb.ImageRecord =>
  create(pb.ImageRecordSchema, { metadata, reference, blobs, sizeBytes, pulled });

/** One without an atespace is shared by all. */
export const imageKind: Kind<pb.ImageRecord, ImageEvent> = {
  name: 'image',
  owner: 'atespace',
  goesWithAtespace: true,
  stateSchema: pb.ImageRecordSchema,
  eventSchemas,

  begin(event) {
    if (event.$typeName !== 'torpor.v1.ImageStored') throw unexpectedEvent(event);
    return recordOf(event);
  },

  evolve: (_image, event) => (event.$typeName === 'torpor.v1.ImageStored' ? recordOf(event) : undefined),

  holds: ({ blobs }) => blobs.map(blobHold),
};

export const imageView = ({ metadata, reference, sizeBytes, pulled }: pb.ImageRecord): pb.Image =>
  create(pb.ImageSchema, {
    reference,
    sizeBytes,
    pulled,
    storeTime: metadata?.updateTime,
    atespace: metadata?.atespace,
  });
