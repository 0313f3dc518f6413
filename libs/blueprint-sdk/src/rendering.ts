import { create, toJson } from '@bufbuild/protobuf';
import { messageOf } from '#errors';
import * as pb from '#protocol/public';
import { StepResult_Severity as Severity } from '#protocol/public';
import { Desired } from './desired.js';
import { Detail } from './handles.js';
import type { StackName } from './hooks.js';
import { Observed } from './observed.js';
import type { ResourceType } from './resource-type.js';
import { InvalidValues } from './schemas.js';
import { type Text, textMessage } from './secret-text.js';

export type StepContext<Parameters, Config> = {
  stack: StackName;
  /** The stack's. */
  parameters: Parameters;
  /** That of the operator who registered the blueprint. */
  config: Config;
  observed: Observed;
  desired: Desired;
  connection: {
    /** Adds a key to the secret STACK-connection. No two steps may publish the same. */
    publish(key: string, value: Text): Detail;
  };
  status: {
    /** Sets one of the outputs in the stack's status. */
    set(key: string, value: string | number | boolean): void;
  };
  /** After a fatal result nothing is applied. Later steps still run, so that the user learns of all faults. */
  report: Record<'normal' | 'warning' | 'fatal', (message: string) => void>;
};

const mostResults = 32;

/** One rendering, as the steps make it. */
export class Draft {
  readonly #desired: Desired;
  readonly #observed: Observed;
  readonly #details = new Map<string, { step: string; detail: Detail }>();
  readonly #outputs = new Map<string, string>();
  readonly #results: pb.StepResult[] = [];

  constructor(question: pb.RenderQuestion, resourceTypes: readonly ResourceType[]) {
    this.#desired = new Desired(resourceTypes);
    this.#observed = new Observed(question);
  }

  contextOf(step: string): Omit<StepContext<unknown, unknown>, 'stack' | 'parameters' | 'config'> {
    return {
      observed: this.#observed,
      desired: this.#desired,
      connection: { publish: (key, value) => this.#publish(step, key, value) },
      status: { set: (key, value) => void this.#outputs.set(key, String(value)) },
      report: {
        normal: (message) => this.#report(step, Severity.NORMAL, message),
        warning: (message) => this.#report(step, Severity.WARNING, message),
        fatal: (message) => this.#report(step, Severity.FATAL, message),
      },
    };
  }

  fail(step: string, error: unknown): void {
    for (const message of error instanceof InvalidValues ? error.faults : [messageOf(error)])
      this.#report(step, Severity.FATAL, message);
  }

  finish(hookedRoles: string[]): pb.Rendering {
    const gravest = this.#results
      .toSorted((one, other) => other.severity - one.severity)
      .slice(0, mostResults);
    const results = this.#results.filter((result) => gravest.includes(result));
    if (gravest[0]?.severity === Severity.FATAL) return create(pb.RenderingSchema, { results });
    const rendering = create(pb.RenderingSchema, {
      ...this.#desired.toRendering(hookedRoles),
      details: [...this.#details.values()].map(({ detail }) => detail.spec),
      outputs: Object.fromEntries(this.#outputs),
      results,
    });
    try {
      // A field of the wrong type would otherwise look to Torpor like an outage.
      toJson(pb.RenderingSchema, rendering);
      return rendering;
    } catch (error) {
      this.fail('desired', error);
      return this.finish(hookedRoles);
    }
  }

  #publish(step: string, key: string, value: Text): Detail {
    const earlier = this.#details.get(key);
    if (earlier)
      throw new Error(`The step "${earlier.step}" has published the detail "${key}". Choose another key.`);
    const detail = new Detail(create(pb.ConnectionDetailSchema, { key, value: textMessage(value) }));
    this.#details.set(key, { step, detail });
    return detail;
  }

  #report(step: string, severity: Severity, message: string): void {
    this.#results.push(create(pb.StepResultSchema, { step, severity, message: message.slice(0, 1000) }));
  }
}
