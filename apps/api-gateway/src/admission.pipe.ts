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

async function* admitEach(requests: AsyncIterable<Message>): AsyncGenerator<Message> {
  for await (const request of requests) yield admitOne(request);
}

/** Fills defaults and validates, so that no controller or service sees a request that was not admitted. */
@Injectable()
export class AdmissionPipe implements PipeTransform {
  transform(argument: Request | ApiCall): Request | ApiCall {
    if (isMessage(argument)) return admitOne(argument);
    return Symbol.asyncIterator in argument ? admitEach(argument) : argument;
  }
}
