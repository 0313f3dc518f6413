import { Injectable } from '@nestjs/common';
import { storageClassesRef, storageClassKind, type volumes } from '#domain';
import { Resources } from '#event-store';
import type { TemplateRecord } from '#protocol';
import { Limits } from '../lifecycle/limits.js';

/** Which volumes the operator allows. */
@Injectable()
export class Offers {
  constructor(
    private readonly resources: Resources,
    private readonly limits: Limits,
  ) {}

  async current(): Promise<volumes.Offer> {
    const classes = await this.resources.find(storageClassKind, storageClassesRef);
    return { classes, ceilingBytes: this.limits.diskCeilingBytes };
  }

  /** Spares the read for a template without external volumes. */
  async for(template: TemplateRecord | undefined): Promise<volumes.Offer | undefined> {
    const isNeeded = template?.spec?.volumes.some(({ externalVolumeTemplate }) => externalVolumeTemplate);
    return isNeeded ? this.current() : undefined;
  }
}
