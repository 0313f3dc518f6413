import { Controller } from '@nestjs/common';
import { present } from '#domain';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { StayReview } from './stay-review.js';
import { Volumes } from './volumes.js';

const { provisionVolume, saveVolume, reviewStay } = pb.VolumeAgentService.method;

@Controller()
export class VolumesController {
  constructor(
    private readonly volumes: Volumes,
    private readonly review: StayReview,
  ) {}

  @Handles(provisionVolume)
  provision({ volume }: pb.ProvisionVolumeRequest): Promise<void> {
    return this.volumes.provision(present(volume));
  }

  @Handles(saveVolume)
  save(request: pb.SaveVolumeRequest): Promise<Reply<typeof saveVolume>> {
    return this.volumes.save(request);
  }

  @Handles(reviewStay)
  reviewStay({ stayId }: pb.ReviewStayRequest): Promise<void> {
    return this.review.reviewDeleted(stayId);
  }
}
