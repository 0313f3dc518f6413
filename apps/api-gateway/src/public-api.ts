import type { DescService } from '@bufbuild/protobuf';
import {
  AccessService,
  CheckService,
  ConfigMapService,
  Control,
  ImageService,
  LogService,
  OperatorService,
  QuotaService,
  RegistryService,
  SecretService,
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
  RegistryService,
  SecretService,
  ConfigMapService,
  ImageService,
  SigningKeyService,
  StatusService,
  StorageService,
  LogService,
  CheckService,
  OperatorService,
  QuotaService,
];
