import { type JsonObject, type JsonValue, toJson } from '@bufbuild/protobuf';
import { present } from '#domain';
import { TorporError } from '#errors';
import type { Bus } from '#messaging';
import * as pb from '#protocol';
import type { Instance, Placed } from '../instances/instance.js';
import { type Answer, badRequest, messageOfBody } from './http.js';

export type LocalCall = {
  instance: Instance;
  body: JsonObject;
  bus: Bus;
  /** Has the actor suspended once the program has the answer. */
  sleepAfterwards(): void;
};

type Handler = (call: LocalCall, name: string) => Promise<Answer>;

const self = pb.SelfService.method;

const placed = ({ instance: { actor, epoch } }: LocalCall): Placed => ({
  actor,
  epoch,
});

/** As the program wrote it, with its name and its status. */
function timerJson(timer: pb.Timer | undefined): JsonValue {
  const { metadata, actor: _, ...rest } = toJson(pb.TimerSchema, present(timer)) as JsonObject;
  return { name: (metadata as JsonObject).name ?? '', ...rest };
}

const setTimer: Handler = async (call, name) => {
  // What a GET gave can be sent back.
  const { after = '', name: _, ...fields } = call.body;
  if (typeof after !== 'string') throw badRequest('after: must be a time with its unit, such as "90s".');
  const request = { ...placed(call), name, after, timer: messageOfBody(pb.TimerSchema, fields) };
  const { timer, created } = await call.bus.call(self.setOwnTimer, request);
  return { status: created ? 201 : 200, body: timerJson(timer) };
};

const getTimer: Handler = async (call, name) => ({
  body: timerJson((await call.bus.call(self.getOwnTimer, { ...placed(call), name })).timer),
});

const deleteTimer: Handler = async (call, name) => ({
  body: timerJson((await call.bus.call(self.deleteOwnTimer, { ...placed(call), name })).timer),
});

const listTimers: Handler = async (call) => ({
  body: { timers: (await call.bus.call(self.listOwnTimers, placed(call))).timers.map(timerJson) },
});

const claimsOf = ({ body }: LocalCall): pb.MintActorJWTRequest =>
  messageOfBody(pb.MintActorJWTRequestSchema, { ...body, audience: [body.audience ?? []].flat() });

const mintJwt: Handler = async (call) => {
  const claims = claimsOf(call);
  const { minted } = await call.bus.call(self.mintOwnJwt, { ...placed(call), claims });
  return { body: toJson(pb.MintActorJWTResponseSchema, present(minted)) };
};

const mintStackJwt: Handler = async (call) => {
  const method = pb.StackIdentityService.method.mintStackJwt;
  return {
    body: toJson(method.output, await call.bus.call(method, { ...placed(call), claims: claimsOf(call) })),
  };
};

const listPeers: Handler = async (call) => {
  const method = pb.PeerService.method.listPeers;
  return {
    body: toJson(method.output, await call.bus.call(method, placed(call)), { alwaysEmitImplicit: true }),
  };
};

const describeActor: Handler = async ({ instance: { actor } }) => ({
  body: { atespace: actor.atespace, name: actor.name, uid: actor.uid },
});

const sleep: Handler = async ({ sleepAfterwards }) => {
  sleepAfterwards();
  return { status: 202, body: {} };
};

const routes = new Map<string, Record<string, Handler>>([
  ['/v1/actor', { GET: describeActor }],
  ['/v1/timers', { GET: listTimers }],
  ['/v1/timers/NAME', { PUT: setTimer, GET: getTimer, DELETE: deleteTimer }],
  ['/v1/jwt', { POST: mintJwt }],
  ['/v1/peers', { GET: listPeers }],
  ['/v1/stack/jwt', { POST: mintStackJwt }],
  ['/v1/sleep', { POST: sleep }],
]);

export function answerTo(method: string, url: string, call: LocalCall): Promise<Answer> {
  const path = url.replace(/\/?(\?.*)?$/, '');
  const [, name = ''] = /^\/v1\/timers\/(.+)$/.exec(path) ?? [];
  const handlers = routes.get(name ? '/v1/timers/NAME' : path);
  if (!handlers) {
    const message = `There is no such path. Choose among: ${[...routes.keys()].join(', ')}.`;
    throw new TorporError({ code: 'NOT_FOUND', reason: 'NO_SUCH_PATH', message });
  }
  const handler = handlers[method];
  if (handler) return handler(call, name);
  const message = `This path takes ${Object.keys(handlers).join(', ')}, and not ${method}.`;
  throw new TorporError({ code: 'UNIMPLEMENTED', reason: 'NO_SUCH_METHOD', message });
}
