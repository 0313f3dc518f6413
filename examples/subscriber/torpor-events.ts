import { type CustomTransportStrategy, Server } from '@nestjs/microservices';
import {
  AckPolicy,
  type ConsumerMessages,
  connect,
  type JsMsg,
  type NatsConnection,
  type NatsError,
  nanos,
} from 'nats';
import { lastValueFrom } from 'rxjs';

export type TorporEvent<Data = unknown> = {
  sequence: number;
  atespace: string;
  name: string;
  uid: string;
  principal: string;
  time: string;
  data: Data;
};

/** The public part of a message of the log. */
type Commit = Pick<TorporEvent, 'uid' | 'principal' | 'time'> & {
  schemaVersion: number;
  events: { type: string; data: unknown }[];
};

const stream = 'TORPOR_EVENTS';

/** A Nest transport that hands Torpor's events to the `@EventPattern` of their type, in order and at least once. */
export class TorporEvents extends Server implements CustomTransportStrategy {
  private readonly subscriber: string;
  private connection?: NatsConnection;
  private messages?: ConsumerMessages;
  private consuming?: Promise<void>;

  constructor(
    private readonly url: URL,
    private readonly subjects: string,
  ) {
    super();
    this.subscriber = url.username.replace(/^subscriber\./, '');
  }

  listen(callback: (error?: unknown) => void): void {
    this.open().then(() => callback(), callback);
  }

  async close(): Promise<void> {
    await this.messages?.close();
    await this.consuming;
    await this.connection?.drain();
  }

  on(): void {}

  unwrap<Connection>(): Connection {
    return this.connection as Connection;
  }

  /** A subscriber reaches JetStream below this prefix. */
  private get out(): string {
    return `torpor.subscriber.${this.subscriber}.out`;
  }

  private async open(): Promise<void> {
    const connection = await connect({
      servers: this.url.host,
      user: this.url.username,
      pass: decodeURIComponent(this.url.password),
      tls: this.url.protocol === 'tls:' ? {} : undefined,
      inboxPrefix: `torpor.subscriber.${this.subscriber}.in`,
      maxReconnectAttempts: -1,
    });
    this.connection = connection;
    const options = { apiPrefix: `${this.out}.$JS.API`, checkAPI: false };
    const manager = await connection.jetstreamManager(options);
    const name = `subscriber-${this.subscriber}`;
    // One message at a time keeps the order.
    const settings = { filter_subject: this.subjects, ack_wait: nanos(10_000), max_ack_pending: 1 };
    // One that exists goes on from its last acknowledgement. After a restore it has Torpor's settings.
    await manager.consumers.update(stream, name, settings).catch((error: NatsError) => {
      if (error.api_error?.code !== 404) throw error;
      return manager.consumers.add(stream, {
        ...settings,
        durable_name: name,
        ack_policy: AckPolicy.Explicit,
      });
    });
    const consumer = await connection.jetstream(options).consumers.get(stream, name);
    this.messages = await consumer.consume();
    this.consuming = this.consume(connection, this.messages);
  }

  private async consume(connection: NatsConnection, messages: ConsumerMessages): Promise<void> {
    for await (const message of messages) {
      const answer = await this.handle(message).then(
        () => '+ACK',
        (error: unknown) => {
          this.logger.error(`Message ${message.seq} failed, and comes again in 5 s: ${error}`);
          return '-NAK {"delay": 5000000000}';
        },
      );
      // In place of message.ack(), which would publish to the reply subject itself.
      connection.publish(`${this.out}.${(message as JsMsg & { reply: string }).reply}`, answer);
    }
  }

  private async handle(message: JsMsg): Promise<void> {
    const [, , , atespace, name] = message.subject.split('.');
    const { schemaVersion, events, uid, principal, time } = message.json<Commit>();
    if (schemaVersion !== 1)
      throw new Error(`It has the schema version ${schemaVersion}. Update this program.`);
    for (const { type, data } of events) {
      const event = { sequence: message.seq, atespace, name, uid, principal, time, data };
      const result = await this.getHandlerByPattern(type)?.(event);
      await lastValueFrom(this.transformToObservable(result), { defaultValue: undefined });
    }
  }
}
