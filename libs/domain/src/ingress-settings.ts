type IngressSettings = { port?: number; public?: boolean };

/** Whether an actor's or a template's settings differ in what a router reads of them. */
export const ingressDiffers = (
  one: IngressSettings | undefined,
  other: IngressSettings | undefined,
): boolean => one?.port !== other?.port || one?.public !== other?.public;
