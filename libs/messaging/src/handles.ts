import type { DescMethod, MessageInitShape } from '@bufbuild/protobuf';
import { MessagePattern } from '@nestjs/microservices';

export type HandlerOptions = {
  /** Every replica gets each call, instead of one of them. */
  broadcast?: boolean;
};

/** What the handler of a method returns. */
export type Reply<Method extends DescMethod> = MessageInitShape<Method['output']>;

export const patternOf = (method: DescMethod): string => `${method.parent.typeName}.${method.name}`;

/** Makes a controller's method the handler of a protobuf method. */
export const Handles = (method: DescMethod, options: HandlerOptions = {}): MethodDecorator =>
  MessagePattern(patternOf(method), { method, ...options });
