import { isMessage, type Message } from '@bufbuild/protobuf';
import { Injectable, type PipeTransform } from '@nestjs/common';
import { admit } from '#admission';
import { present } from '#domain';
import { publicServices } from './public-api.js';
import type { ApiCall, Request } from './transport/api-call.js';

const requestSchemas = new Map(
  publicServices.flatMap(({ methods }) => methods.map(({ input }) => [input.typeName, input] as const)),
);

const admitOne = (request: Message): Message =>
  admit(present(requestSchemas.get(request.$typeName)), request);

type Admitted = { first: Message | undefined; all: Request };

async function admitStream(requests: AsyncIterable<Message>): Promise<Admitted> {
  const rest = requests[Symbol.asyncIterator]();
  const next = await rest.next();
  const first = next.done ? undefined : admitOne(next.value);
  async function* all(): AsyncGenerator<Message> {
    if (!first) return;
    yield first;
    for await (const request of { [Symbol.asyncIterator]: () => rest }) yield admitOne(request);
  }
  return { first, all: all() };
}

const admissions = new WeakMap<Request, Admitted>();

/** The guard asks first, so that a rule judges the very request that the controller gets. */
export async function admitted(request: Request): Promise<Admitted> {
  let admission = admissions.get(request);
  if (!admission) {
    const only = isMessage(request) ? admitOne(request) : undefined;
    admission = only ? { first: only, all: only } : await admitStream(request as AsyncIterable<Message>);
    admissions.set(request, admission);
  }
  return admission;
}

/** Fills defaults and validates, so that no controller or service sees a request that was not admitted. */
@Injectable()
export class AdmissionPipe implements PipeTransform {
  async transform(argument: Request | ApiCall): Promise<Request | ApiCall> {
    return isMessage(argument) || Symbol.asyncIterator in argument
      ? (await admitted(argument)).all
      : argument;
  }
}
