import { Inject, Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import type { Permission } from '#access';
import {
  type Desired,
  identityOf,
  isOutage,
  isOwnedBy,
  isVisible,
  type Member,
  memberPart,
  type Observed,
  type Part,
  present,
  type Step,
  templateKind,
  type Wanted,
} from '#domain';
import { type Failure, hasCode } from '#errors';
import { Resources } from '#event-store';
import { Background, explained } from '#messaging';
import { StackAction, type StackRecord, type TemplateRecord } from '#protocol';
import { type Operator, rightTo } from './operator.js';

export const registered = Symbol('operators');

export type Taken = { taken: Step[]; failures: Failure[] };

const stepsAtOnce = 16;
const messageLimit = 1000;

/** Hands each piece of work to the operator of its kind. */
@Injectable()
export class Operators {
  constructor(
    @Inject(registered) private readonly all: Operator[],
    private readonly resources: Resources,
    private readonly background: Background,
  ) {}

  async observe({ stack, wanted }: Desired, operators = this.all): Promise<Observed> {
    const found = await Promise.all(
      operators.map(async (operator) => {
        const listed = await operator.list(stack, wanted.get(operator.part)?.map(({ name }) => name) ?? []);
        return [operator.part, new Map(listed.map((each) => [identityOf(each).name, each]))] as const;
      }),
    );
    return {
      found: new Map(found),
      templates: await this.templatesOf((wanted.get(memberPart) ?? []) as Wanted<Member>[]),
    };
  }

  observeMembers(desired: Desired): Promise<Observed> {
    return this.observe(desired, [this.of(memberPart)]);
  }

  /** What it would take to keep all that is desired by hand, and to make the deletions among these steps. */
  rightsFor({ stack, wanted }: Desired, observed: Observed, steps: Step[]): Permission[] {
    const keeping = this.all.flatMap((operator) =>
      (wanted.get(operator.part) ?? []).flatMap(({ name, body }) => {
        const found = observed.found.get(operator.part)?.get(name);
        const pair = { body, found: found && isOwnedBy(stack, found) ? found : undefined };
        return [
          rightTo('create', operator.resource, stack),
          rightTo('update', operator.resource, stack),
          ...(operator.moreRights?.(pair, stack) ?? []),
        ];
      }),
    );
    const deleting = steps
      .filter(deletes)
      .map(({ part }) => rightTo('delete', this.of(part).resource, stack));
    return [...new Map([...keeping, ...deleting].map((right) => [JSON.stringify(right), right])).values()];
  }

  /** Throws if a service is away, which says nothing against a step. */
  async take(steps: Step[], stack: StackRecord): Promise<Taken> {
    const limit = pLimit(stepsAtOnce);
    const results = await Promise.allSettled(steps.map((step) => limit(() => this.takeOne(step, stack))));
    this.background.signal.throwIfAborted();
    const outcome: Taken = { taken: [], failures: [] };
    for (const [index, result] of results.entries()) {
      const step = present(steps[index]);
      if (result.status === 'fulfilled') outcome.taken.push(step);
      else if (isOutage(result.reason)) throw result.reason;
      else outcome.failures.push(failureOf(step, result.reason));
    }
    return outcome;
  }

  private async takeOne(step: Step, stack: StackRecord): Promise<unknown> {
    const { wanted, found } = step;
    const operator = this.of(step.part);
    if (deletes(step)) {
      await operator.delete(identityOf(present(found))).catch((error: unknown) => {
        if (!hasCode(error, 'NOT_FOUND')) throw error;
      });
    }
    if (!wanted) return undefined;
    return step.action === StackAction.CREATE
      ? operator.create(wanted, stack)
      : operator.update({ ...step, wanted, found: present(found) }, stack);
  }

  private of(part: Part): Operator {
    return present(this.all.find((operator) => operator.part === part));
  }

  private async templatesOf(members: Wanted<Member>[]): Promise<Map<string, TemplateRecord>> {
    const wanted = new Map(members.map(({ body }) => [body.template.uid, body.template]));
    const found = await Promise.all(
      [...wanted.values()].map((each) => this.resources.find(templateKind, each)),
    );
    return new Map(found.filter(isVisible).map((template) => [identityOf(template).uid, template]));
  }
}

const deletes = ({ action, found }: Step): boolean =>
  action === StackAction.DELETE || (action === StackAction.CREATE && found !== undefined);

function failureOf({ action, part, name }: Step, error: unknown): Failure {
  const { code, reason, message } = explained(error);
  const what = `${StackAction[action].toLowerCase()} the ${part.kind.name} "${name}"`;
  return { code, reason, message: `Cannot ${what}: ${[...message].slice(0, messageLimit).join('')}` };
}
