import type { RenderQuestion } from '#protocol/public';
import type { Detail, Handle, Role } from './handles.js';
import { infoOf, type MemberInfo } from './members.js';

export type ObservedState = {
  ready: boolean;
  /** A secret's. Its values are never sent. */
  keys: string[];
  version: number;
  /** A config map's values, or a stack's outputs. */
  data: Record<string, string>;
};

/** What exists, of what the last rendering declared or observed. It takes handles, or ids such as "role/db". */
export class Observed {
  readonly #question: RenderQuestion;

  constructor(question: RenderQuestion) {
    this.#question = question;
  }

  get(resource: Handle | string): ObservedState | undefined {
    const id = typeof resource === 'string' ? resource : resource.id;
    const found = this.#question.observed.find((each) => each.id === id);
    return (
      found && { ready: found.ready, keys: found.keys, version: Number(found.version), data: found.data }
    );
  }

  /** What is not known to be ready is not. */
  isReady(resource: Handle | string): boolean {
    return this.get(resource)?.ready === true;
  }

  isPublished(detail: Detail | string): boolean {
    return this.#question.details.includes(typeof detail === 'string' ? detail : detail.spec.key);
  }

  /** Those of one role, or all. */
  members(role?: Role | string): MemberInfo[] {
    const name = typeof role === 'object' ? role.name : role;
    return this.#question.members.filter((each) => name === undefined || each.role === name).map(infoOf);
  }
}
