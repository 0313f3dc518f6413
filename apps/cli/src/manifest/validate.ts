import { create } from '@bufbuild/protobuf';
import { admit, InvalidRequest, type Violation } from '#admission';
import { badInput } from '../bad-input.js';
import type { Resource, Writable } from '../kinds/kind.js';
import { nameOf } from '../kinds/kind.js';
import type { ManifestDocument } from './documents.js';
import type { Places } from './to-message.js';

export type ValidDocument = { kind: Writable; resource: Resource };

const maxProblemsShown = 20;

/** Says it in the manifest's terms: its spelling, and the line of the field or of its nearest parent. */
function describe({ path: requestPath, cause }: Violation, places: Places): string {
  const path = requestPath.replace(/^\w+\.?/, '');
  let written = path;
  while (!places.has(written))
    written = written.slice(0, Math.max(0, written.lastIndexOf('.'), written.lastIndexOf('[')));
  const key = path.replace(/\[".*|_([a-z])/g, (match, letter?: string) => letter?.toUpperCase() ?? match);
  return [places.get(written), key.slice(0, 200), cause].filter(Boolean).join(': ');
}

/** The resource as the server would store it, with its defaults. */
function admitted(kind: Writable, resource: Resource): Resource {
  const { request } = kind.manifest;
  const field = request.fields.find(({ message }) => message === kind.schema)?.localName ?? '';
  const accepted = Reflect.get(admit(request, create(request, { [field]: resource })), field) as Resource;
  // A manifest names its target; the uid and version that `get` printed may be from another Torpor.
  if (accepted.metadata) Object.assign(accepted.metadata, { uid: '', version: 0n });
  return accepted;
}

/** Checks every document by the server's own rules, and reports the problems of all at once. */
export function validate(documents: ManifestDocument<Writable>[]): ValidDocument[] {
  const problems: string[] = [];
  const valid = new Map<string, ValidDocument>();
  for (const { kind, resource, places } of documents) {
    const label = `${kind.noun} ${nameOf(resource.metadata)}`;
    try {
      const document = { kind, resource: admitted(kind, resource) };
      if (valid.has(label)) problems.push(`${places.get('')}: ${label} is in the file twice`);
      valid.set(label, document);
    } catch (error) {
      if (!(error instanceof InvalidRequest)) throw error;
      problems.push(...error.violations.map((violation) => describe(violation, places)));
    }
    if (problems.length > maxProblemsShown) {
      throw badInput([...problems.slice(0, maxProblemsShown), 'and more'].join('; '));
    }
  }
  if (problems.length > 0) throw badInput(problems.join('; '));
  return [...valid.values()];
}
