import type { DescMethod, DescService } from '@bufbuild/protobuf';
import * as pb from '#protocol';

/**
 * All that a worker may call. A worker is not trusted to say who it is, so each handler must check that the
 * request concerns the `callingWorker()` or an actor on it: see `requirePlacedOnCaller` in the event store.
 */
export const workerMethods: ReadonlySet<DescMethod> = new Set<DescMethod>([
  pb.MembershipService.method.getLogId,
  pb.MembershipService.method.join,
  pb.MembershipService.method.heartbeat,
  pb.MembershipService.method.beginLeaving,
  pb.MembershipService.method.leave,
  pb.LifecycleService.method.sleep,
  pb.LifecycleService.method.checkpoint,
  pb.LifecycleService.method.reportCrash,
  pb.LifecycleService.method.checkCapture,
  ...pb.SelfService.methods,
  ...pb.PeerService.methods,
  pb.StackIdentityService.method.mintStackJwt,
  pb.OutputService.method.appendOutput,
  pb.KeptConnectionService.method.wakeForConnection,
  pb.KeptConnectionService.method.reportConnectionsLost,
  pb.MeteringService.method.reportMeter,
  pb.ImageSupplyService.method.supplyImage,
  pb.MountService.method.getMountedFiles,
  pb.SnapshotKeyService.method.getStartKeys,
  pb.SnapshotKeyService.method.getUploadKeys,
  pb.VolumeKeyService.method.getVolumeKeys,
  pb.VolumeStayService.method.checkStays,
  pb.EgressService.method.getEgressRules,
  pb.EgressService.method.getEgressCredentials,
  pb.EgressService.method.issueEgressCertificate,
  pb.EgressService.method.reportEgressDenial,
  pb.TrustService.method.getTrustBundle,
  pb.TunnelCertificateService.method.certifyWorker,
]);

/** The services whose broadcasts workers hear. Those of any other are kept from them. */
export const workerBroadcasts: ReadonlySet<DescService> = new Set<DescService>([pb.AgentService]);
