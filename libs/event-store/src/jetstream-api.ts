import {
  type ApiError,
  createInbox,
  ErrorCode,
  type Msg,
  type MsgHdrs,
  type NatsConnection,
  NatsError,
} from 'nats';
import { requestTimeoutMs } from './jetstream-calls.js';

const noRespondersStatus = 503;
const byConnection = new WeakMap<NatsConnection, JetStreamApi>();

/**
 * Requests to JetStream, for the reads and appends of which every command makes several. It fails as the client
 * does, which however builds an error with a stack trace for each request that succeeds.
 */
export class JetStreamApi {
  private readonly inbox = createInbox();
  private readonly awaiting = new Map<string, (reply: Msg | NatsError) => void>();
  private requests = 0;

  private constructor(private readonly connection: NatsConnection) {
    connection.subscribe(`${this.inbox}.*`, {
      callback: (error, reply) => {
        if (!error) this.awaiting.get(reply.subject)?.(reply);
      },
    });
    void connection.closed().then(() => {
      for (const end of this.awaiting.values()) end(NatsError.errorForCode(ErrorCode.ConnectionClosed));
    });
  }

  static of(connection: NatsConnection): JetStreamApi {
    const api = byConnection.get(connection) ?? new JetStreamApi(connection);
    byConnection.set(connection, api);
    return api;
  }

  request<Answer>(subject: string, body: Uint8Array | string, headers?: MsgHdrs): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const reply = `${this.inbox}.${this.requests++}`;
      this.connection.publish(subject, typeof body === 'string' ? Buffer.from(body) : body, {
        reply,
        headers,
      });
      const end = (outcome: Msg | NatsError): void => {
        clearTimeout(timer);
        this.awaiting.delete(reply);
        try {
          resolve(answerIn(outcome));
        } catch (error) {
          reject(error);
        }
      };
      const timer = setTimeout(() => end(NatsError.errorForCode(ErrorCode.Timeout)), requestTimeoutMs);
      this.awaiting.set(reply, end);
    });
  }
}

function answerIn<Answer>(outcome: Msg | NatsError): Answer {
  if (outcome instanceof NatsError) throw outcome;
  if (outcome.headers?.code === noRespondersStatus) throw NatsError.errorForCode(ErrorCode.NoResponders);
  const answer: Answer & { error?: ApiError } = JSON.parse(outcome.string());
  if (!answer.error) return answer;
  const { description, code } = answer.error;
  throw Object.assign(new NatsError(description, String(code)), { api_error: answer.error });
}
