import { ImageService } from '#protocol';
import { need, rulesFor, type ServiceRules } from '../rule.js';

export const imageRules: ServiceRules = rulesFor(ImageService, {
  startUpload: () => need('create', 'image'),
  uploadBlob: () => need('create', 'image'),
  finishUpload: () => need('create', 'image'),
  listImages: () => need('list', 'image'),
  deleteImage: () => need('delete', 'image'),
  resolveImage: () => need('get', 'image'),
});
