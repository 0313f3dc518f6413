export const promises = {
  1: 'Nothing acknowledged is lost',
  2: 'At most one copy answers or commits',
  3: 'Transitional states end',
  4: 'States tell the truth',
  5: 'Every rollback has its event',
  6: 'What is deleted leaves nothing',
} as const;

export type PromiseNumber = keyof typeof promises;

export type Violation = { promise: PromiseNumber; message: string };

export const broken = (promise: PromiseNumber, message: string): Violation => ({ promise, message });
