import { hasCode, hasReason, TorporError } from '#errors';
import { type ActorHandle, type ActorInfo, type ConnectOptions, type Ref, Torpor } from '#sdk';
import { nameOf } from '../kinds/kind.js';

const notFound = (name: string): TorporError =>
  new TorporError({
    code: 'NOT_FOUND',
    reason: 'SANDBOX_NOT_FOUND',
    message: `There is no sandbox "${name}". See list_sandboxes, or make it with create_sandbox.`,
  });

/** The actors that a model may use: those of one atespace that have one of some templates. */
export class Sandboxes {
  private connection?: Torpor;

  constructor(
    private readonly options: ConnectOptions,
    private readonly atespace: string,
    private readonly templates: Ref[],
  ) {}

  /** As the model knows them. The first is the default. */
  get templateNames(): string[] {
    return this.templates.map((template) => this.shortName(template));
  }

  shortName(template: Ref): string {
    return template.atespace === this.atespace ? template.name : nameOf(template);
  }

  async create(name: string, template: string, signal: AbortSignal): Promise<ActorHandle> {
    try {
      return await this.torpor.actors.getOrCreate(this.refOf(name), { template, signal });
    } catch (error) {
      if (!hasReason(error, 'TEMPLATE_MISMATCH')) throw error;
      const message = `The name "${name}" is taken by something with another template. Choose another name.`;
      throw new TorporError({ code: error.code, reason: error.reason, message });
    }
  }

  /** An actor with another template is as good as missing. */
  async open(name: string, signal: AbortSignal): Promise<ActorHandle> {
    const actor = this.torpor.actor(this.refOf(name));
    const info = await actor.info({ signal }).catch((error: unknown) => {
      throw hasCode(error, 'NOT_FOUND') ? notFound(name) : error;
    });
    if (!this.allows(info.template)) throw notFound(name);
    return actor;
  }

  async *list(namePrefix: string | undefined, signal: AbortSignal): AsyncGenerator<ActorInfo> {
    for (const template of this.templates)
      yield* this.torpor.actors.list({ atespace: this.atespace, template, namePrefix, signal });
  }

  /** The id of a point, by its id or name. Going back to a point also brings back its template. */
  async pointOf(actor: ActorHandle, wanted: string, signal: AbortSignal): Promise<string> {
    let found: { id: string; template?: Ref } | undefined;
    for await (const point of actor.points({ signal }))
      if ([point.id, point.name].includes(wanted)) found = point;
    if (found?.template && this.allows(found.template)) return found.id;
    const why = found
      ? 'is from under a template that you may not use'
      : 'never existed, or is no longer kept';
    throw new TorporError({
      code: 'NOT_FOUND',
      reason: 'POINT_NOT_FOUND',
      message: `The checkpoint "${wanted}" of "${actor.ref.name}" ${why}. Nothing has changed. See history for the others.`,
    });
  }

  close(): void {
    this.connection?.close();
  }

  /** At first use, so that a client may start this server before Torpor runs. */
  private get torpor(): Torpor {
    this.connection ??= new Torpor(this.options);
    return this.connection;
  }

  private refOf(name: string): Ref {
    return { atespace: this.atespace, name };
  }

  private allows(template: Ref): boolean {
    return this.templates.some((allowed) => nameOf(allowed) === nameOf(template));
  }
}
