import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { atespaceKind, atespaces, atespaceView, present, refOf } from '#domain';
import { Resources } from '#event-store';
import { Handles } from '#messaging';
import { type Atespace, Control, type CreateAtespaceRequest, type DeleteAtespaceRequest } from '#protocol';
import { AtespaceDeletion } from './atespace-deletion.js';

@Controller()
export class AtespacesController {
  constructor(
    private readonly resources: Resources,
    private readonly deletion: AtespaceDeletion,
  ) {}

  @Handles(Control.method.createAtespace)
  async create({ atespace }: CreateAtespaceRequest): Promise<Atespace> {
    const identity = { ...refOf(atespace?.metadata), uid: randomUUID() };
    const { after } = await this.resources.execute(atespaceKind, identity, (current) =>
      atespaces.createAtespace(current, identity),
    );
    return atespaceView(present(after));
  }

  @Handles(Control.method.deleteAtespace)
  async delete({ atespace, options }: DeleteAtespaceRequest): Promise<Atespace> {
    return atespaceView(await this.deletion.delete(refOf(atespace), options));
  }
}
