import { create } from '@bufbuild/protobuf';
import * as pb from '#protocol/public';

type Piece = string | { name: string; key: string };

/** Text with places for secrets' values, which Torpor fills in. */
export class SecretText {
  constructor(readonly pieces: readonly Piece[]) {}

  /** Or "[object Object]" would become somebody's password. */
  toString(): never {
    throw new Error(
      "A secret's value is known only to Torpor, so it cannot be part of a string or a spec. " +
        'Use secretText`…` in a connection detail or in the env of a command.',
    );
  }

  toJSON(): never {
    return this.toString();
  }
}

export type Text = string | number | SecretText;

function piecesOf(text: Text | undefined): readonly Piece[] {
  if (text instanceof SecretText) return text.pieces;
  if (typeof text === 'string' || typeof text === 'number') return [String(text)];
  throw new Error(
    `A value is ${text === null ? 'null' : typeof text}, where text, a number or a secret's key belongs.`,
  );
}

/** Stands for a value of a secret that the stack declares or observes. */
export const secretKey = (name: string, key: string): SecretText => new SecretText([{ name, key }]);

/** A template literal that may hold secrets' values. */
export const secretText = (literals: TemplateStringsArray, ...values: Text[]): SecretText =>
  new SecretText(
    literals.flatMap((literal, index) =>
      index < values.length ? [literal, ...piecesOf(values[index])] : literal,
    ),
  );

export function textMessage(text: Text): pb.SecretText {
  const joined: Piece[] = [];
  for (const piece of piecesOf(text)) {
    if (typeof piece === 'string' && typeof joined.at(-1) === 'string')
      joined.push(`${joined.pop()}${piece}`);
    else if (piece !== '') joined.push(piece);
  }
  return create(pb.SecretTextSchema, {
    pieces: joined.map((value) =>
      typeof value === 'string'
        ? { piece: { case: 'text' as const, value } }
        : { piece: { case: 'secret' as const, value } },
    ),
  });
}
