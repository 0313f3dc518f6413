import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import {
  formatRef,
  identityOf,
  nameOfClass,
  present,
  refOf,
  type StorageClassEvent,
  storageClasses,
  storageClassesRef,
  storageClassKind,
} from '#domain';
import { Resources } from '#event-store';
import { Handles, type Reply } from '#messaging';
import { Catalog, volumeListing } from '#projections';
import * as pb from '#protocol';

const { createStorageClass, updateStorageClass, deleteStorageClass } = pb.StorageClassService.method;

@Controller()
export class StorageClassesController {
  constructor(
    private readonly resources: Resources,
    private readonly catalog: Catalog,
  ) {}

  @Handles(createStorageClass)
  create({ storageClass }: pb.CreateStorageClassRequest): Promise<Reply<typeof createStorageClass>> {
    const [given, uid] = [present(storageClass), randomUUID()];
    return this.write(given, (record) => storageClasses.add(record, given, uid));
  }

  @Handles(updateStorageClass)
  update({ storageClass }: pb.UpdateStorageClassRequest): Promise<Reply<typeof updateStorageClass>> {
    const given = present(storageClass);
    return this.write(given, (record) => storageClasses.update(record, given));
  }

  /** A volume keeps what it needs of its class, so one that is made meanwhile comes to no harm. */
  @Handles(deleteStorageClass)
  async delete(request: pb.DeleteStorageClassRequest): Promise<Reply<typeof deleteStorageClass>> {
    const record = await this.resources.find(storageClassKind, storageClassesRef);
    const doomed = storageClasses.get(record, refOf(request.storageClass).name);
    const name = nameOfClass(doomed);
    if (!request.force) {
      const { records } = await this.catalog.page(volumeListing, {
        matching: { storageClass: name },
        limit: 1,
      });
      if (records[0]) throw storageClasses.inUse(doomed, formatRef(identityOf(records[0])));
    }
    await this.resources.execute(storageClassKind, storageClassesRef, (current) =>
      storageClasses.remove(current, name, request.options),
    );
    return { storageClass: storageClasses.view(doomed) };
  }

  private async write(
    given: pb.StorageClass,
    decide: (record: pb.StorageClassesRecord | undefined) => StorageClassEvent[],
  ): Promise<{ storageClass: pb.StorageClass }> {
    const { after } = await this.resources.execute(storageClassKind, storageClassesRef, decide);
    return { storageClass: storageClasses.view(storageClasses.get(after, nameOfClass(given))) };
  }
}
