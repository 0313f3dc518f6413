import { Code, createClient, type Interceptor } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-web';
import {
  AccessService,
  ActorLogService,
  AuditService,
  Control,
  ExecService,
  FleetService,
  LogService,
  OperatorService,
  SettingsService,
  StackService,
  StatusService,
  TimelineService,
  WatchService,
} from '#protocol/public';
import { hasCode, messageOf } from './failures.js';
import { currentToken, signOut } from './session.js';

/** A call may bring its own token, as sign-in does to try one. */
const withToken: Interceptor = (next) => async (request) => {
  if (request.header.has('authorization')) return next(request);
  const token = currentToken();
  request.header.set('authorization', `Bearer ${token ?? ''}`);
  try {
    return await next(request);
  } catch (error) {
    if (token && token === currentToken() && hasCode(error, Code.Unauthenticated)) signOut(messageOf(error));
    throw error;
  }
};

export const transport = createConnectTransport({
  baseUrl: location.origin,
  useBinaryFormat: true,
  interceptors: [withToken],
});

export const api = {
  access: createClient(AccessService, transport),
  actorLogs: createClient(ActorLogService, transport),
  audit: createClient(AuditService, transport),
  control: createClient(Control, transport),
  exec: createClient(ExecService, transport),
  fleets: createClient(FleetService, transport),
  log: createClient(LogService, transport),
  operator: createClient(OperatorService, transport),
  settings: createClient(SettingsService, transport),
  stacks: createClient(StackService, transport),
  status: createClient(StatusService, transport),
  timeline: createClient(TimelineService, transport),
  watch: createClient(WatchService, transport),
};
