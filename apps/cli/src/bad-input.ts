import { TorporError } from '#errors';

/** Something that the user typed or wrote, refused before it is sent. */
export const badInput = (message: string): TorporError =>
  new TorporError({ code: 'INVALID_ARGUMENT', reason: 'BAD_INPUT', message });
