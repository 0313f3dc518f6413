import { Injectable } from '@nestjs/common';
import { backoff, pause } from '#concurrency';
import { actorKind, atespaceKind, type Identity, type Kind, present } from '#domain';
import { TorporError } from '#errors';
import { purgeAddress, Resources } from '#event-store';
import { Background, Bus } from '#messaging';
import { Belongings } from '#projections';
import { KindPurgeService, type ResourceMetadata } from '#protocol';

const roundLimit = 20;

/** Has the owner of each kind remove what a closed atespace holds of it. */
@Injectable()
export class Contents {
  constructor(
    private readonly resources: Resources,
    private readonly belongings: Belongings,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  /** Also asks the kind's owner, so that a purge that could not end does not begin. */
  async count(kind: Kind, atespace: string): Promise<number> {
    await this.ask(kind, []);
    return this.belongings.count(kind, atespace);
  }

  /** Ends with a round that finds nothing, since one that is pending cannot be removed yet. */
  async remove(kinds: readonly Kind[], atespace: Identity): Promise<void> {
    // Actors first, so that none runs on without the things that it uses.
    const ordered = [...kinds].sort((one, other) => Number(other === actorKind) - Number(one === actorKind));
    for (let round = 0; round < roundLimit; round++) {
      let found = 0;
      for (const kind of ordered) {
        for await (const page of this.belongings.pages(kind, atespace.name)) {
          // Another replica may have finished, and the name have passed on. This look comes after the page's.
          if (!(await this.resources.find(atespaceKind, atespace))?.closedBy) return;
          found += page.length;
          await this.ask(
            kind,
            page.map(({ metadata }) => present(metadata)),
          );
        }
      }
      if (found === 0) return;
      await pause(backoff(round, 10, 2000), this.background.signal);
    }
    const message = `The atespace "${atespace.name}" is not empty yet. Torpor goes on in the background.`;
    throw new TorporError({ code: 'UNAVAILABLE', reason: 'OPERATION_DELAYED', message });
  }

  private async ask(kind: Kind, resources: ResourceMetadata[]): Promise<void> {
    const options = { to: purgeAddress(kind), signal: this.background.signal };
    await this.bus
      .call(KindPurgeService.method.removeResources, { resources }, options)
      .catch((cause: unknown) => {
        if (!(cause instanceof TorporError)) throw cause;
        throw new TorporError({
          ...cause,
          message: `Cannot remove resources of the kind ${kind.name}: ${cause.message}`,
          cause,
        });
      });
  }
}
