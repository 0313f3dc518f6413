import type { MessageInitShape } from '@bufbuild/protobuf';
import type { ReadActorLogsRequestSchema } from '#protocol/public';
import { api } from '../../api/client.js';
import { isOutage, mostReconnects, pauseAfter, whileVisible } from '../../api/streams.js';
import { Store } from '../../store.js';
import { appended, type LogRow, mostRows } from './log-rows.js';

export type LogQuery = Pick<
  MessageInitShape<typeof ReadActorLogsRequestSchema>,
  'source' | 'container' | 'stream'
>;

type Tail = {
  phase: 'loading' | 'live' | 'reconnecting' | 'ended';
  rows: LogRow[];
  containers: string[];
  /** Why it has ended, unless its source was deleted. */
  error?: unknown;
};

/** The end of a log, which goes on where it was after a break. */
export class LogTail {
  readonly state = new Store<Tail>({ phase: 'loading', rows: [], containers: [] });
  private cursor = '';

  constructor(private readonly query: LogQuery) {}

  /** Until the function that it gives is called. */
  follow(): () => void {
    return whileVisible((signal) => this.read(signal));
  }

  private async read(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        // A cursor would replace the tail, so one from before the first line cannot be used.
        const cursor = this.state.get().rows.length > 0 ? this.cursor : '';
        const request = { ...this.query, cursor, tail: mostRows, follow: true };
        for await (const response of api.actorLogs.readActorLogs(request, { signal })) {
          if (signal.aborted) return;
          const { rows, containers } = this.state.get();
          this.cursor = response.cursor;
          failures = 0;
          this.state.set({
            phase: 'live',
            rows: appended(rows, response.lines),
            containers: response.containers.length > 0 ? response.containers : containers,
          });
        }
        return this.enter('ended');
      } catch (error) {
        if (signal.aborted) return;
        if (!this.cursor || !isOutage(error) || failures >= mostReconnects) return this.enter('ended', error);
        this.enter('reconnecting');
        await pauseAfter(failures);
      }
    }
  }

  private enter(phase: Tail['phase'], error?: unknown): void {
    this.state.set({ ...this.state.get(), phase, error });
  }
}
