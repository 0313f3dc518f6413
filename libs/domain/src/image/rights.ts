import { TorporError } from '#errors';
import type { ActorRecord, TemplateRecord } from '#protocol';
import { isPinned } from '../actor/settings.js';
import { currentSnapshot } from '../actor/start-plan.js';
import { formatRef, identityOf, present } from '../kind.js';
import { imagesOf } from '../template/template-kind.js';

/** Keeps a worker from having other images pulled with the logins of the actor's atespace. */
export function checkUsesImage(actor: ActorRecord, reference: string): void {
  if (imagesOf(present(actor.template)).includes(reference)) return;
  throw new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'IMAGE_OF_OTHER_TEMPLATE',
    message: `The template of the actor "${formatRef(identityOf(actor))}" does not name that image.`,
  });
}

/**
 * Whether an actor may boot from whatever copy of an image the store has. It may if its template's creator
 * could use the image, or if the template has booted before: that boot has shown the right.
 */
export function mayUseStoredImage(
  actor: ActorRecord,
  template: TemplateRecord | undefined,
  reference: string,
): boolean {
  if (!imagesOf(present(actor.template)).includes(reference)) return false;
  if (!actor.imagesToPull.includes(reference)) return true;
  const templateUid = actor.template?.metadata?.uid;
  return (
    [actor.golden, currentSnapshot(actor)].some((saved) => saved && saved.templateUid === templateUid) ||
    (isPinned(actor, template) && template.golden?.goldenTag !== undefined)
  );
}
