import { ImageService } from '#protocol';
import { type Need, need, needWhereVisible, rulesFor, type ServiceRules } from '../rule.js';

/** A shared upload need not send a blob that the store has for anyone, and so can take up any tenant's. */
const needsToStore = (request: { atespace: string }): Need[] =>
  request.atespace ? [need('create', 'image', request)] : [need('create', 'image'), need('use', 'image')];

/** What a template needs for its images depends on who has them: see `TemplateImages`. */
export const imageRules: ServiceRules = rulesFor(ImageService, {
  startUpload: needsToStore,
  uploadBlob: needsToStore,
  finishUpload: needsToStore,
  listImages: (request) => needWhereVisible('list', 'image', request),
  deleteImage: (request) => need('delete', 'image', request),
  resolveImage: (request) => needWhereVisible('get', 'image', request),
});
