import { randomUUID } from 'node:crypto';
import { Controller } from '@nestjs/common';
import { actorKind, present, refOf, type TagEvent, tagKind, tags, tagView } from '#domain';
import { type Creator, Purges, Reservations, Resources } from '#event-store';
import { Handles } from '#messaging';
import * as pb from '#protocol';
import { Quotas } from '#quotas';

const { createTag, updateTag, deleteTag } = pb.Control.method;

@Controller()
export class TagsController {
  private readonly createTag: Creator<pb.TagRecord, TagEvent>;

  constructor(
    private readonly resources: Resources,
    reservations: Reservations,
    quotas: Quotas,
    purges: Purges,
  ) {
    purges.join(tagKind, (tag) => resources.change(tagKind, tag, (stored) => tags.deleteTag(stored)));
    this.createTag = reservations.creatorOf({
      kind: tagKind,
      settle: tags.settle,
      refusalOfQuota: async (atespace, pending) => (pending ? undefined : quotas.refusalOfData(atespace)),
      refusalOfOtherParents: async (tag) =>
        tags.refusalOfSource(tag, await resources.find(actorKind, refOf(tag.sourceActor))),
    });
  }

  @Handles(createTag)
  async create(request: pb.CreateTagRequest): Promise<pb.Tag> {
    const tag = present(request.tag);
    // First, so that a missing atespace shows as the missing actor that it implies.
    const source = await this.resources.get(actorKind, refOf(tag.sourceActor));
    const command = { tag, source, uid: randomUUID() };
    return tagView(await this.createTag(refOf(tag.metadata), (current) => tags.reserve(current, command)));
  }

  @Handles(updateTag)
  async update({ tag }: pb.UpdateTagRequest): Promise<pb.Tag> {
    const { after } = await this.resources.change(tagKind, refOf(tag?.metadata), (stored) =>
      tags.update(stored, present(tag)),
    );
    return tagView(present(after));
  }

  @Handles(deleteTag)
  async delete({ tag, options }: pb.DeleteTagRequest): Promise<pb.Tag> {
    return tagView(
      (await this.resources.change(tagKind, refOf(tag), (stored) => tags.deleteTag(stored, options))).before,
    );
  }
}
