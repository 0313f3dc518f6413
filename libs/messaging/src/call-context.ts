import { AsyncLocalStorage } from 'node:async_hooks';

/** Who a piece of work is done for. It follows the work through calls and into the events it writes. */
export type CallContext = { principal: string; worker?: string };

/** The principal of what Torpor does of its own accord. */
export const systemPrincipal = 'system';

const storage = new AsyncLocalStorage<CallContext>();

export const withCallContext = <Result>(context: CallContext, work: () => Result): Result =>
  storage.run(context, work);

export const currentPrincipal = (): string => storage.getStore()?.principal ?? systemPrincipal;

/** The worker that NATS vouches for as the caller of the present handler. It does not follow further calls. */
export const callingWorker = (): string | undefined => storage.getStore()?.worker;

export const currentCallContext = (): CallContext | undefined => storage.getStore();
