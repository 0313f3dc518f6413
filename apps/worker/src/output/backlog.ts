import { StringDecoder } from 'node:string_decoder';
import { create } from '@bufbuild/protobuf';
import { type Timestamp, timestampFromMs } from '@bufbuild/protobuf/wkt';
import { LogStream, type OutputPiece, OutputPieceSchema } from '#protocol';
import type { Output } from '#sandbox';

type Chunk = Output & { atMs: number };

/** One stream of one container, with the line that it has begun and when it began that. */
type Source = Pick<Output, 'container' | 'stream'> & {
  decoder: StringDecoder;
  begun: string;
  sinceMs: number;
};

export const backlogBytes = 1024 * 1024;
export const batchBytes = 128 * 1024;
/** What a chunk counts beside its bytes, so that a million writes of one byte are bounded too. */
const chunkOverhead = 64;
const longestBegunLine = 16 * 1024;
/** A prompt or a progress mark has no newline, and is sent as it is after this long. */
const begunLineMs = 1000;

const streams = { stdout: LogStream.STDOUT, stderr: LogStream.STDERR };

const costOf = ({ bytes }: Output): number => bytes.length + chunkOverhead;

/**
 * What one sandbox has printed and the worker has yet to send. When it is full the oldest goes, since what a
 * program says last tends to matter most. Nothing is decoded until it is sent, so a flood costs little.
 */
export class Backlog {
  private readonly chunks: Chunk[] = [];
  private readonly sources = new Map<string, Source>();
  private cost = 0;
  private lastStampMs = 0;
  private loss: { bytes: number; atMs: number } | undefined;

  get isEmpty(): boolean {
    return this.chunks.length === 0 && !this.loss && ![...this.sources.values()].some(({ begun }) => begun);
  }

  add(output: Output, atMs: number): void {
    // A copy, since a view would keep all that was read with it.
    this.chunks.push({ ...output, bytes: Buffer.from(output.bytes), atMs });
    this.cost += costOf(output);
    while (this.cost > backlogBytes) {
      const oldest = this.shift();
      this.noteLoss(oldest.bytes.length, oldest.atMs);
    }
  }

  /** For a batch that could not be sent. */
  lose(pieces: OutputPiece[], atMs: number): void {
    for (const { text, droppedBytes } of pieces)
      this.noteLoss(Buffer.byteLength(text) + Number(droppedBytes), atMs);
  }

  /** The next batch, in whole lines where it can be. With `isLast`, no newline is waited for. */
  take(nowMs: number, isLast = false): OutputPiece[] {
    const pieces: OutputPiece[] = [];
    if (this.loss) {
      const { bytes, atMs } = this.loss;
      for (const source of this.sources.values()) pieces.push(...this.cut(source, source.begun.length));
      pieces.push(create(OutputPieceSchema, { time: this.stamp(atMs), droppedBytes: BigInt(bytes) }));
      this.sources.clear();
      this.loss = undefined;
    }
    for (let room = batchBytes; room > 0 && this.chunks.length > 0; ) {
      const chunk = this.shift();
      room -= costOf(chunk);
      pieces.push(...this.decode(chunk));
    }
    if (this.chunks.length > 0) return pieces;
    for (const source of this.sources.values()) {
      if (isLast) source.begun += source.decoder.end();
      if (isLast || nowMs - source.sinceMs >= begunLineMs)
        pieces.push(...this.cut(source, source.begun.length));
    }
    return pieces;
  }

  private decode({ container, stream, bytes, atMs }: Chunk): OutputPiece[] {
    const key = `${stream} ${container}`;
    const source = this.sources.get(key) ?? {
      container,
      stream,
      decoder: new StringDecoder(),
      begun: '',
      sinceMs: atMs,
    };
    this.sources.set(key, source);
    const text = source.decoder.write(bytes);
    const newline = text.lastIndexOf('\n');
    const wholeLines = newline < 0 ? 0 : source.begun.length + newline + 1;
    if (wholeLines > 0 || !source.begun) source.sinceMs = atMs;
    source.begun += text;
    return this.cut(
      source,
      source.begun.length - wholeLines >= longestBegunLine ? source.begun.length : wholeLines,
    );
  }

  private shift(): Chunk {
    const chunk = this.chunks.shift() as Chunk;
    this.cost -= costOf(chunk);
    return chunk;
  }

  private noteLoss(bytes: number, atMs: number): void {
    this.loss = { bytes: (this.loss?.bytes ?? 0) + bytes, atMs };
  }

  private cut(source: Source, length: number): OutputPiece[] {
    if (length === 0) return [];
    const { container, stream, begun, sinceMs } = source;
    source.begun = begun.slice(length);
    const time = this.stamp(sinceMs);
    return [
      create(OutputPieceSchema, { time, container, stream: streams[stream], text: begun.slice(0, length) }),
    ];
  }

  /** Never earlier than the last, since a reader that looks for a time stops at the first line before it. */
  private stamp(atMs: number): Timestamp {
    this.lastStampMs = Math.max(this.lastStampMs, atMs);
    return timestampFromMs(this.lastStampMs);
  }
}
