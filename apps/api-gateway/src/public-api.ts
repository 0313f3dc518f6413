import type { DescService } from '@bufbuild/protobuf';
import {
  AccessService,
  CheckService,
  Control,
  ImageService,
  LogService,
  OperatorService,
  QuotaService,
  SettingsService,
  SigningKeyService,
  StatusService,
  StorageService,
  WorkerService,
} from '#protocol';

/** What the gateway serves, over gRPC and HTTP alike. */
export const publicServices: DescService[] = [
  Control,
  WorkerService,
  AccessService,
  SettingsService,
  ImageService,
  SigningKeyService,
  StatusService,
  StorageService,
  LogService,
  CheckService,
  OperatorService,
  QuotaService,
];
