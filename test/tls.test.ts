import { randomUUID, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import http from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import type { DescMethod } from '@bufbuild/protobuf';
import { Redis } from 'ioredis';
import { Client } from 'pg';
import { actorKind, identityOf } from '#domain';
import { EventLog, Resources } from '#event-store';
import { Bus, Nats, workerAddress, workerMethods } from '#messaging';
import * as pb from '#protocol';
import { connect } from '#sdk';
import { checkExistingServer } from '#servers';
import { eventually, makeCertificate, ref, refusalOf, useInstallation } from '#test-harness';

const site = useInstallation({ args: ['--tls'] });
const connection = () => site.torpor.connection();
const ca = () => readFileSync(`${connection().caFile}`);
const portOf = (address: string) => Number(/:(\d+)(\/|$)/.exec(address)?.[1]);
const toCounter = () => ({ 'ate-target-actor': 'test/counter', 'torpor-token': connection().token });

beforeAll(() => site.createActor('counter'));

/** Asks the kernel, so that a listener that is added later cannot be missed. */
function portsOpenedBy(pids: number[]) {
  const files = pids.flatMap((pid) =>
    readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
      try {
        return readlinkSync(`/proc/${pid}/fd/${fd}`);
      } catch {
        return [];
      }
    }),
  );
  return readFileSync('/proc/self/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === '0A' && files.includes(`socket:[${fields[9]}]`))
    .map((fields) => Number.parseInt(fields[1].split(':')[1], 16));
}

async function certificateAt(port: number) {
  const socket = connectTls({ host: '127.0.0.1', port, ca: ca() });
  await once(socket, 'secureConnect').finally(() => socket.end().resume());
  return socket.getPeerCertificate().fingerprint256;
}

const servicePorts = () => {
  const { grpc, http, ingress, operations } = connection();
  return [grpc, http, ingress, operations.services].map(portOf);
};

it('wakes an actor over HTTP/1.1, HTTP/2 and CONNECT, and after a suspend', async () => {
  expect((await site.count('counter')).memory).toBe(1);
  await site.api.control.suspendActor({ actor: ref('counter') });

  const session = connectHttp2(connection().ingress, { ca: ca() });
  expect(JSON.parse(await text(session.request(toCounter()))).memory).toBe(2);
  session.close();

  const request = https.request(connection().ingress, {
    method: 'CONNECT',
    path: 'counter:80',
    headers: { ...toCounter(), host: '127.0.0.1' },
    ca: ca(),
  });
  const [, socket] = await once(request.end(), 'connect');
  const [inside] = await once(http.get({ createConnection: () => socket }), 'response');
  expect(JSON.parse(await text(inside)).memory).toBe(3);
});

it('serves the API, and the CLI finds its authority', async () => {
  const { http, token, caFile } = connection();
  const overHttp = connect({ endpoint: http, token, caFile });
  expect((await overHttp.status.getStatus({}).finally(() => overHttp.close())).healthy).toBe(true);
  expect(await site.torpor.cli('check')).toMatchObject({ code: 0 });
  expect(site.torpor.output()).toContain(`CA       ${caFile}`);
});

it('answers no plain request on any port of a service or a worker', async () => {
  const { pids, operations } = connection();
  const ports = portsOpenedBy([...pids.router, ...pids.worker]);
  const verified = [...servicePorts(), ...Object.values(operations).map(portOf)];
  expect(ports).toEqual(expect.arrayContaining(verified));
  for (const port of ports) {
    const plain = http.get({ host: '127.0.0.1', port, agent: false });
    await expect(once(plain, 'response')).rejects.toMatchObject({ code: expect.any(String) });
    if (verified.includes(port)) await certificateAt(port);
    // Any other is a worker's, for tunnels, which have an authority of their own.
    else await expect(certificateAt(port)).rejects.toThrow(/certificate/);
  }
});

it('lets nobody into Postgres or Redis without TLS', async () => {
  const { postgres, redis } = connection();
  await expect(new Client(postgres.split('?')[0]).connect()).rejects.toThrow('no encryption');
  const plain = new Redis(redis.replace('rediss:', 'redis:'), {
    retryStrategy: () => null,
    lazyConnect: true,
  });
  await expect(plain.on('error', () => {}).connect()).rejects.toThrow('Connection is closed');
});

it.each(['nats', 'postgres', 'redis'] as const)('verifies the certificate of %s', async (name) => {
  const url = connection()[name].replace(/&sslrootcert=.*/, '');
  async function trusting(TORPOR_CA_FILE?: string) {
    const replaced = jest.replaceProperty(process, 'env', { TORPOR_CA_FILE });
    await checkExistingServer(name, url).finally(() => replaced.restore());
  }
  await trusting(connection().caFile);
  await expect(trusting(makeCertificate().certFile)).rejects.toThrow(/certificate/);
});

describe("with a worker's credentials", () => {
  const opened: Nats[] = [];
  afterAll(() => Promise.all(opened.map((nats) => nats.connection.close())));

  async function login(url: string) {
    const nats = await Nats.connect(url, { caFile: connection().caFile });
    opened.push(nats);
    return nats;
  }

  async function callsAs(worker: string) {
    const users = readFileSync(join(site.torpor.data, 'nats/nats.conf'), 'utf8');
    const password = new RegExp(`"worker.${worker}", password: "(\\w+)"`).exec(users)?.[1];
    const url = Object.assign(new URL(connection().nats), { username: `worker.${worker}`, password });
    const bus = new Bus(await login(url.href), workerAddress(worker));
    return (method: DescMethod, request: object) => bus.call(method, request);
  }

  it("nothing can be done to another's actor or lease", async () => {
    await site.createActor('placed');
    await site.count('placed');
    const resources = new Resources(await EventLog.open(await login(connection().nats)));
    const record = (await resources.find(actorKind, ref('placed'))) as pb.ActorRecord;
    const { epoch, lease, assignment } = record.placement as pb.Placement;
    const holder = `${assignment?.worker?.name}`;
    const [own, other] = [
      await callsAs(holder),
      await callsAs(holder === 'worker-0' ? 'worker-1' : 'worker-0'),
    ];
    const about = { actor: identityOf(record), epoch };
    const { sleep, checkpoint, reportCrash } = pb.LifecycleService.method;
    const { heartbeat, beginLeaving, leave, join } = pb.MembershipService.method;
    const { getStartKeys } = pb.SnapshotKeyService.method;
    const { wakeForConnection, reportConnectionsLost } = pb.KeptConnectionService.method;
    // A late report is passed over, and the last five concern only the worker that calls.
    const unrefused: DescMethod[] = [
      sleep,
      checkpoint,
      reportCrash,
      pb.MeteringService.method.reportMeter,
      reportConnectionsLost,
      pb.VolumeStayService.method.checkStays,
      pb.LifecycleService.method.checkCapture,
      pb.TrustService.method.getTrustBundle,
      pb.TunnelCertificateService.method.certifyWorker,
    ];

    const before = await site.eventsOf('placed');
    await other(sleep, { ...about, cause: pb.SleepCause.DRAIN });
    await other(checkpoint, about);
    await other(reportCrash, { ...about, crash: { message: 'made up' } });
    for (const method of workerMethods) {
      if (unrefused.includes(method) || method.parent === pb.MembershipService) continue;
      const { reason } = await refusalOf(other(method, about));
      const expected = method === wakeForConnection ? 'CONNECTION_GONE' : 'NOT_PLACED_ON_CALLER';
      expect([method.name, reason]).toEqual([method.name, expected]);
    }
    for (const method of [heartbeat, beginLeaving, leave])
      expect((await refusalOf(other(method, { worker: holder, leaseId: lease?.id }))).reason).toBe(
        'ANOTHER_WORKER',
      );
    expect((await refusalOf(other(join, { worker: { metadata: { name: holder } } }))).reason).toBe(
      'ANOTHER_WORKER',
    );
    expect(await site.eventsOf('placed')).toEqual(before);

    const atespaceUid = randomUUID();
    const report = async (calls: typeof own) => {
      const [id, lines] = [randomUUID(), [{ atespace: about.actor.atespace, atespaceUid, awakeMs: 1 }]];
      await calls(pb.MeteringService.method.reportMeter, {
        id,
        time: {},
        lines,
        hosted: { [atespaceUid]: about.actor },
      });
      return (await site.commitsOf('meter', { atespace: '', name: id })).length;
    };
    expect([await report(other), await report(own)]).toEqual([0, 1]);

    await own(getStartKeys, about);
    await own(heartbeat, { worker: holder, leaseId: lease?.id });
    expect(await own(checkpoint, about)).toMatchObject({ stored: true });
    await own(sleep, { ...about, cause: pb.SleepCause.DRAIN });
    await site.untilState('placed', 'SUSPENDED');
  });

  it('a certificate names that worker and no other', async () => {
    const { publicKey } = new X509Certificate(ca());
    const request = { publicKey: publicKey.export({ type: 'spki', format: 'der' }) };
    const { certifyWorker } = pb.TunnelCertificateService.method;
    const issued = (await (await callsAs('worker-1'))(certifyWorker, request)) as pb.CertifyWorkerResponse;
    expect(new X509Certificate(issued.certificatePem).subjectAltName).toBe(
      'URI:spiffe://torpor.local/worker/worker-1',
    );
  });
});

it('takes a renewed certificate on every port, and keeps the last one while the files are unusable', async () => {
  const directory = join(site.torpor.data, 'tls');
  const issuer = { certFile: join(directory, 'ca.pem'), keyFile: join(directory, 'authority.key') };
  const renewed = makeCertificate({ issuer, names: 'IP:127.0.0.1' });
  const shown = async () => new Set(await Promise.all(servicePorts().map((port) => certificateAt(port))));
  const former = await shown();

  copyFileSync(renewed.certFile, join(directory, 'services/server.pem'));
  await eventually(() =>
    expect(readFileSync(join(site.torpor.data, 'logs/services.log'), 'utf8')).toContain(
      'former TLS files stay',
    ),
  );
  expect(await shown()).toEqual(former);

  copyFileSync(renewed.keyFile, join(directory, 'services/server.key'));
  const { fingerprint256 } = new X509Certificate(readFileSync(renewed.certFile));
  await eventually(async () => expect(await shown()).toEqual(new Set([fingerprint256])));
});
