import { create, type Message, toJson } from '@bufbuild/protobuf';
import { TimestampSchema } from '@bufbuild/protobuf/wkt';
import { fold, type Kind, type ResourceRecord } from '#domain';

/** The state after a history, each event of which was a command of its own. */
export function given<State extends ResourceRecord, Event extends Message>(
  kind: Kind<State, Event>,
  ...history: Event[]
) {
  const time = create(TimestampSchema, { seconds: 1_800_000_000n });
  return history.reduce<State | undefined>(
    (state, event) => fold(kind, state, [event], time),
    undefined,
  ) as State;
}

/** What a decider did: its events as the log would show them, or the code that it refused with. */
export function outcomeOf<Event extends Message>(kind: Pick<Kind, 'eventSchemas'>, decide: () => Event[]) {
  try {
    return decide().map((event) => {
      const schema = kind.eventSchemas.find(({ typeName }) => typeName === event.$typeName);
      return schema && { [schema.name]: toJson(schema, event) };
    });
  } catch (error) {
    return (error as { code?: string }).code ?? error;
  }
}
