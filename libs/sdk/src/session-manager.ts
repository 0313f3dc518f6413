import type { ClientHttp2Stream } from 'node:http2';
import { Http2SessionManager } from '@connectrpc/connect-node';

const ignore = (): void => undefined;

/**
 * A broken session fails its calls first and emits its own error later. If the caller closes or retries in
 * between, Connect has stopped listening, and the error would end the whole process.
 */
export class SessionManager extends Http2SessionManager {
  override async request(...request: Parameters<Http2SessionManager['request']>): Promise<ClientHttp2Stream> {
    const stream = await super.request(...request);
    stream.session?.off('error', ignore).on('error', ignore);
    return stream;
  }
}
