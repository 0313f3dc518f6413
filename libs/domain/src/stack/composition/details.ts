import type * as pb from '#protocol';
import { preconditionFailed } from '../../failures.js';
import { present } from '../../kind.js';
import { connectionId, detailId } from './ids.js';
import type { Scene } from './scene.js';

export const secretsIn = ({ pieces }: pb.SecretText): pb.SecretKeyRef[] =>
  pieces.flatMap(({ piece }) => (piece.case === 'secret' ? piece.value : []));

/** With the names that its secrets have in the atespace. It may name no others than the stack has or observes. */
export function withFullNames(scene: Scene, text: pb.SecretText): pb.SecretText {
  const pieces = text.pieces.map((each): pb.TextPiece => {
    if (each.piece.case !== 'secret') return each;
    const { value } = each.piece;
    const name = scene.fullNameOf(value.name);
    if (name) return { ...each, piece: { case: 'secret', value: { ...value, name } } };
    const shown = JSON.stringify(value.name.slice(0, 63));
    throw preconditionFailed('SECRET_MISSING', `The stack neither has nor observes a secret ${shown}.`);
  });
  return { ...text, pieces };
}

export type DueDetails = { values: Record<string, pb.SecretText>; keptKeys: string[] };

/** What the connection secret is to hold now. A detail that has to wait keeps the value that it has, if any. */
export function detailsDue(scene: Scene, details: pb.ConnectionDetail[]): DueDetails {
  const isDue = ({ key, value }: pb.ConnectionDetail): boolean =>
    scene.unreadyAmong(present(scene.web.get(detailId(key))).waitsFor).length === 0 &&
    secretsIn(present(value)).every((source) => scene.keysOf(`secret/${source.name}`).includes(source.key));
  const published = scene.keysOf(connectionId);
  return {
    values: Object.fromEntries(
      details.filter(isDue).map(({ key, value }) => [key, withFullNames(scene, present(value))]),
    ),
    keptKeys: details.filter((each) => !isDue(each) && published.includes(each.key)).map(({ key }) => key),
  };
}
