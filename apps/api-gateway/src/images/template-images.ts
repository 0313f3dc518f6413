import { Injectable } from '@nestjs/common';
import { Denial } from '#access';
import type { Access } from '#authentication';
import { imageKind, imagesOf, refOf } from '#domain';
import { Resources } from '#event-store';
import { digestOf, localRegistry, refOfImage } from '#images';
import { Catalog } from '#projections';
import type { ActorTemplate } from '#protocol';

/** Finds which of a new template's images its creator may use as they lie in the store. */
@Injectable()
export class TemplateImages {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  /** The others: they must come from their registries, or be stored for the template's atespace. */
  async toPull(template: ActorTemplate, access: Access): Promise<string[]> {
    const { atespace } = refOf(template.metadata);
    const others: string[] = [];
    for (const reference of imagesOf(template))
      if (!(await this.mayUseStored(reference, atespace, access))) others.push(reference);
    return others;
  }

  private async mayUseStored(reference: string, atespace: string, access: Access): Promise<boolean> {
    // The usual case needs no Postgres.
    for (const owner of [atespace, ''])
      if (await this.resources.find(imageKind, refOfImage(owner, reference))) return true;
    const owners = await this.catalog.ownersOfImage(digestOf(reference));
    if (owners.includes(atespace) || owners.includes('')) return true;
    for (const owner of owners)
      if (await access.may({ verb: 'use', resource: 'image', atespace: owner })) return true;
    // That one tenant has a registry's image must not keep another from pulling it.
    if (owners.length === 0 || !reference.startsWith(`${localRegistry}/`)) return false;
    throw new Denial(
      access.principal,
      { verb: 'use', resource: 'image' },
      ` in the atespace that has ${reference}`,
    );
  }
}
