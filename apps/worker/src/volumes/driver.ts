import type { MessageInitShape } from '@bufbuild/protobuf';
import type { PlacedVolume, SaveVolumeRequest, SaveVolumeResponseSchema } from '#protocol';

export type Saved = MessageInitShape<typeof SaveVolumeResponseSchema>;

/**
 * Keeps the data of volumes for one worker. What it may be asked for is in the domain's table of capabilities,
 * and what it must do in driver.test.ts. Every call is safe to repeat, also after a restart, and those about
 * one stay come one at a time.
 */
export interface VolumeDriver {
  /** Makes the stay's directory, with the volume's content. Once this resolves, it survives a power cut. */
  provision(volume: PlacedVolume, signal: AbortSignal): Promise<void>;

  /** Gives the directory for a sandbox to write to, with all that earlier ones wrote in this stay. */
  mount(volume: PlacedVolume, signal: AbortSignal): Promise<string>;

  /**
   * Makes what a sandbox that stands still has written survive a power cut. With the id of a checkpoint the
   * sandbox is about to run on, and a save under that id must give the files as they are now.
   */
  flush(stayId: string, checkpointId: string, signal: AbortSignal): Promise<void>;

  /** Only a portable one has it. Gives no objects if the stay never got a directory. */
  save?(request: SaveVolumeRequest, signal: AbortSignal): Promise<Saved>;

  /** The log has the stay no longer. */
  release(stayId: string): Promise<void>;
}
