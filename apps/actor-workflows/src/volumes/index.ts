import { Bindings } from './bindings.js';
import { Offers } from './offers.js';
import { Provisioner } from './provisioner.js';
import { Room } from './room.js';
import { VolumeSnapshotsController } from './snapshots.controller.js';
import { StaysController } from './stays.controller.js';
import { Stays } from './stays.js';
import { StorageClassesController } from './storage-classes.controller.js';
import { VolumeCreation } from './volume-creation.js';
import { VolumesController } from './volumes.controller.js';
import { Writers } from './writers.js';

export const volumeControllers = [
  StaysController,
  StorageClassesController,
  VolumesController,
  VolumeSnapshotsController,
];

export const volumeProviders = [Bindings, Offers, Provisioner, Room, Stays, VolumeCreation, Writers];
