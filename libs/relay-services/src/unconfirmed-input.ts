import { EventEmitter, once } from 'node:events';
import { garbled } from './messages.js';

const windowBytes = 512 * 1024;
const windowPieces = 1024;

/** Input that a command has not yet taken. It is sent again if its stream is lost. */
export class UnconfirmedInput {
  readonly pieces: Uint8Array[] = [];
  private readonly progress = new EventEmitter();
  private added = 0;
  private taken = 0;

  get isFull(): boolean {
    return this.added - this.taken >= windowBytes || this.pieces.length >= windowPieces;
  }

  async untilThereIsRoom(signal: AbortSignal): Promise<void> {
    while (this.isFull) await once(this.progress, 'taken', { signal });
  }

  add(piece: Uint8Array): void {
    this.pieces.push(piece);
    this.added += piece.length;
  }

  confirm(total: number): void {
    if (total < this.taken || total > this.added) throw garbled('it took input that it was not given');
    while (this.taken < total) {
      const first = this.pieces.shift() as Uint8Array;
      const length = Math.min(first.length, total - this.taken);
      if (length < first.length) this.pieces.unshift(first.subarray(length));
      this.taken += length;
    }
    this.progress.emit('taken');
  }
}
