import type { DescMethodUnary, Message } from '@bufbuild/protobuf';
import type { Type } from '@nestjs/common';
import { type Bus, Handles } from '#messaging';

type Forwarder = { bus: Bus; afterForwarding?(): void };

/** Gives a controller a handler for each of these commands, which sends it to the service that owns it. */
export const Forwards =
  (...methods: DescMethodUnary[]) =>
  (controller: Type<Forwarder>): void => {
    for (const method of methods) {
      const descriptor: PropertyDescriptor = {
        value(this: Forwarder, request: Message): Promise<Message> {
          return this.bus.call(method, request).finally(() => this.afterForwarding?.());
        },
      };
      Object.defineProperty(controller.prototype, method.localName, descriptor);
      Handles(method)(controller.prototype, method.localName, descriptor);
    }
  };
