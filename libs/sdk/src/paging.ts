import type { CallOptions } from '@connectrpc/connect';
import type {
  Actor,
  ActorAssignment,
  ActorTemplate,
  Atespace,
  ConfigMap,
  Registry,
  Secret,
  Tag,
  Worker,
} from '#protocol/public';
import type { TorporClient } from './connect.js';

type Page = { pageToken: string };
type Paging = { pageSize?: number };
/** Without an atespace, all are listed. */
type Filter = Paging & { atespace?: string };

/** The items of every page, fetched as they are needed. Only an empty token ends a list: a page may be empty. */
export async function* paged<Response extends { nextPageToken: string }, Item>(
  fetchPage: (page: Page) => Promise<Response>,
  itemsOf: (response: Response) => Item[],
): AsyncGenerator<Item> {
  let pageToken = '';
  do {
    const response = await fetchPage({ pageToken });
    yield* itemsOf(response);
    pageToken = response.nextPageToken;
  } while (pageToken !== '');
}

type ItemOf<Response> = {
  [Field in keyof Response]-?: Field extends `$${string}`
    ? never
    : Response[Field] extends (infer Item)[]
      ? Item
      : never;
}[keyof Response];

/** The items of any method that gives pages, such as `listAll(client.timers.listTimers, { atespace })`. */
export const listAll = <Request extends Partial<Page>, Response extends { nextPageToken: string }>(
  method: (request: Request, options?: CallOptions) => Promise<Response>,
  request: NoInfer<Request>,
  options?: CallOptions,
): AsyncGenerator<ItemOf<Response>> =>
  paged(
    (page) => method({ ...request, ...page }, options),
    (response) => Object.values<unknown>(response).find(Array.isArray) ?? [],
  );

export const listAtespaces = ({ control }: TorporClient, paging: Paging = {}): AsyncGenerator<Atespace> =>
  listAll(control.listAtespaces, paging);

export const listActorTemplates = (
  { control }: TorporClient,
  filter: Filter = {},
): AsyncGenerator<ActorTemplate> => listAll(control.listActorTemplates, filter);

export const listActors = ({ control }: TorporClient, filter: Filter = {}): AsyncGenerator<Actor> =>
  listAll(control.listActors, filter);

export const listTags = ({ control }: TorporClient, filter: Filter = {}): AsyncGenerator<Tag> =>
  listAll(control.listTags, filter);

export const listSecrets = (client: TorporClient, filter: Filter = {}): AsyncGenerator<Secret> =>
  listAll(client.secrets.listSecrets, filter);

export const listConfigMaps = (client: TorporClient, filter: Filter = {}): AsyncGenerator<ConfigMap> =>
  listAll(client.configMaps.listConfigMaps, filter);

export const listRegistries = (client: TorporClient, filter: Filter = {}): AsyncGenerator<Registry> =>
  listAll(client.registries.listRegistries, filter);

export const listWorkers = ({ control }: TorporClient, paging: Paging = {}): AsyncGenerator<Worker> =>
  listAll(control.listWorkers, paging);

export const listAssignments = (
  { control }: TorporClient,
  filter: Paging & { worker: { name: string } },
): AsyncGenerator<ActorAssignment> => listAll(control.listWorkerActorAssignments, filter);
