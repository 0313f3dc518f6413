import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { endsWithin, pause } from '#concurrency';
import { Background } from '#messaging';
import { loggerFor } from '#telemetry';
import { MasterKeys, Vault } from '#vault';

const log = loggerFor('vault');
/** A small vault is done by the time that the service is ready. A large one does not hold up the start. */
const startWaitMs = 2000;
const intervalMs = 10_000;

/** Moves the vault's values to a new master key, while the service runs. */
@Injectable()
export class KeyRotator implements OnApplicationBootstrap {
  private reported = '';

  constructor(
    private readonly vault: Vault,
    private readonly keys: MasterKeys,
    private readonly background: Background,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    if (!this.keys.hasSeveral) return;
    const firstPass = new Promise<void>((done) => {
      this.background.keep('The rotation of the master key', async (signal) => {
        for (;;) {
          this.report(await this.vault.rotation.advance(signal));
          done();
          await pause(intervalMs, signal);
        }
      });
    });
    await endsWithin(firstPass, startWaitMs);
  }

  private report(keyId: string): void {
    if (keyId === this.reported) return;
    this.reported = keyId;
    const which = keyId === this.keys.firstId ? 'the first master key' : 'a master key other than the first';
    log.info(`Every value of the vault is encrypted under ${which}, whose id is ${keyId}.`);
  }
}
