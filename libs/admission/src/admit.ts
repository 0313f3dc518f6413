import { clone, type DescMessage, type MessageShape } from '@bufbuild/protobuf';
import { type ReflectMessage, reflect } from '@bufbuild/protobuf/reflect';
import { codedViolations } from './coded-rules.js';
import { declaredViolations } from './declared-rules.js';
import { fillDefaults } from './defaults.js';
import { excess, nulCharacters, unknownFields } from './encoding.js';
import { dropServerOwned, missingGuards, unstorable } from './resources.js';
import { firstOf, InvalidRequest, type Violation } from './violations.js';

function* violationsOf(request: ReflectMessage): Generator<Violation> {
  // Each early return bounds the work that follows it.
  const tooLarge = [...unstorable(request)];
  yield* tooLarge;
  if (tooLarge.length > 0) return;

  const declared = declaredViolations(request);
  yield* declared;
  yield* missingGuards(request);
  yield* nulCharacters(request);
  if (declared.some(({ ruleId }) => ruleId === 'repeated.max_items')) return;

  yield* codedViolations(request);
}

/**
 * Returns a copy of the request as a service should see it: without what only the server may set, and with
 * every default filled. Throws one INVALID_ARGUMENT that lists the violations. It consults no stored state.
 */
export function admit<Desc extends DescMessage>(
  schema: Desc,
  request: MessageShape<Desc>,
): MessageShape<Desc> {
  const tooMuch = excess(reflect(schema, request));
  if (tooMuch) throw new InvalidRequest([tooMuch]);

  const admitted = clone(schema, request);
  const view = reflect(schema, admitted);
  const violations = firstOf(unknownFields(view));
  dropServerOwned(view);
  fillDefaults(view);
  violations.push(...firstOf(violationsOf(view)));
  if (violations.length > 0) throw new InvalidRequest(violations);
  return admitted;
}
